"""innersay inside other tools."""
