"""The papers' results on MultiTHUMOS, CATER and Diving48, from a user's copy of the videos."""
