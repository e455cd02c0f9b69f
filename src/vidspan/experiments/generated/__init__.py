"""Data sets that are drawn rather than filmed."""
