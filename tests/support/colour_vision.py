"""How far apart two colours look, also to an eye that lacks the red or the green cones."""

import numpy as np

# Machado, Oliveira and Fernandes's model at full severity, on linear RGB.
EYES = {
    "typical": np.eye(3),
    "protanopia": np.array([[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]),
    "deuteranopia": np.array([[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]),
}
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def _linear(colour):
    parts = np.array(colour.getRgbF()[:3])
    return np.where(parts <= 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4)


def _lab(colour, eye):
    xyz = _TO_XYZ @ np.clip(eye @ _linear(colour), 0, 1) / _TO_XYZ.sum(1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def distance(one, other):
    """CIE76 ΔE, for the eye that sees the least of it."""
    return min(np.linalg.norm(_lab(one, eye) - _lab(other, eye)) for eye in EYES.values())


def contrast(one, other):
    """WCAG's ratio."""
    darker, lighter = sorted(_TO_XYZ[1] @ _linear(each) + 0.05 for each in (one, other))
    return lighter / darker
