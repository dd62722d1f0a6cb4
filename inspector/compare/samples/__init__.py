"""The inputs that both models run on: the user's files, or a few of our own."""
