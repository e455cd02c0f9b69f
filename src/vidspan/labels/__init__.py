"""The model of labels. Readers fill it and drop nothing, and writers empty it."""
