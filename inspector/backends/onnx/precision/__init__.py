"""ONNX's ways to spell reduced precision."""
