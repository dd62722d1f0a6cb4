"""TensorFlow Lite models, which LiteRT runs."""
