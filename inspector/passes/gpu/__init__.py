"""The passes for a mobile GPU, whose tensors live in 2-D images."""
