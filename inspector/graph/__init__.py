"""Helpers over onnx_ir that every other package shares."""
