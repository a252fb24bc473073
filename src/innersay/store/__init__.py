"""The run folder: its manifest, its files and their checksums, and older formats."""
