"""The small models, each a list of paths."""
