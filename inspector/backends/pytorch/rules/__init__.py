"""The rules that turn ATen ops into ONNX ops."""
