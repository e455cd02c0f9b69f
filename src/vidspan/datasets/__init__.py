"""Labels joined to videos: checks, folds, scenes and leaks."""
