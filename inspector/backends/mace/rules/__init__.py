"""MACE's ops, as its runtime computes them."""
