"""The papers' three data sets, read from the folders that their archives unpack to."""
