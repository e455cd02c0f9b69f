"""The local page for labelling and correcting, and what to label next."""
