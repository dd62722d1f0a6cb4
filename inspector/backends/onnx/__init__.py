"""ONNX: its files, ONNX Runtime, and the default target."""
