"""The feature store, and the one pass over a video that fills it."""
