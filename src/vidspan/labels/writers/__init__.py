"""Writing labels to files."""
