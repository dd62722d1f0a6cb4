"""AMD MIVisionX's NNIR: its files, its rules and its target."""
