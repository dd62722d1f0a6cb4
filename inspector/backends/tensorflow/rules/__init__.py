"""Rules for TensorFlow's ops, one module per family."""
