"""Metrics, intervals, tables and plots: scores and labels in, figures out. It knows no model."""
