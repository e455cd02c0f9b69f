"""Comparing spans."""
