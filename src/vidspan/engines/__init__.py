"""What runs a network: PyTorch, or graphs that OpenVINO has compiled. Also export."""
