"""Linear probes: how they are fitted, validated and compared with their controls."""
