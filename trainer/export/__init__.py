"""Encoders and taught agents as ONNX files. Only the encoders need torch."""
