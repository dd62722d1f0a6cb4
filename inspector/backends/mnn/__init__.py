"""MNN: its files, its runtime and its target."""
