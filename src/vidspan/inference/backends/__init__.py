"""The fastest way to run a trained network here: compiled by OpenVINO, or in PyTorch."""
