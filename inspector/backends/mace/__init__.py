"""MACE: its files, its rules, and the CPU and GPU targets."""
