"""Tensors dumped from a device: an .npz, or a folder of .npy files."""
