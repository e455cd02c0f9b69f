"""The experiments of the two papers. Each has a `run(request)`, listed in `reproduce`."""
