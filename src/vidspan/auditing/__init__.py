"""What a model relies on: its scores on changed videos, and the report."""
