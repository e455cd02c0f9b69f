"""Time budgets of a study, the agreement between sources of labels, and their figures."""
