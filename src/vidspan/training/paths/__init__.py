"""Fitting a small model's frozen paths, and weighing its paths."""
