"""From labelled videos to batches."""
