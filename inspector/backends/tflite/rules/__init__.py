"""The rules that turn TFLite's builtin ops into ONNX ops."""
