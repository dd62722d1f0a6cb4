"""Reduced precision. The check proper asks whether each layer is right; this asks whether its format fits."""
