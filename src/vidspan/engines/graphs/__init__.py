"""ONNX graphs, which `torch.onnx` makes of the networks."""
