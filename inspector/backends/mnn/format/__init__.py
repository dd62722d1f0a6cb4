"""The .mnn file, which is a FlatBuffer."""
