"""The two papers' models: one ResNet skeleton, and its temporal layers."""
