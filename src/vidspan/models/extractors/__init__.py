"""Extractors: a view of a video in, vectors out. They learn nothing from the labels."""
