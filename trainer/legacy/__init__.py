"""What older formats need of torch or onnx, apart from the live code."""
