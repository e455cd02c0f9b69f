"""The model folder: its description, limits and migrations. It imports no torch."""
