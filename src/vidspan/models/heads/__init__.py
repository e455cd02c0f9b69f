"""Heads: an extractor's vectors in, the features of each window out."""
