"""Running tools."""
