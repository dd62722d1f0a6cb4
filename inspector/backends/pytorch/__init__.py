"""PyTorch: exported programs, which are read without it."""
