"""Which tensor of a subject stands for which tensor of its source."""
