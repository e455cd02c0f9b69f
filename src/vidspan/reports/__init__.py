"""Pages, plots and pictures, from results."""
