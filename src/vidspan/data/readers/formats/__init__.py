"""One module for each format of label file. Each yields entries."""
