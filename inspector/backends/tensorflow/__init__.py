"""TensorFlow and Keras: their files, their rules and their runtime."""
