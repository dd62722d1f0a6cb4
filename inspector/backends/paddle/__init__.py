"""PaddlePaddle: its files, its rules and its runtime."""
