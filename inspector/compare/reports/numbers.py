"""Figures as text."""

import math


def error_text(number: float | None, digits: int = 1) -> str:
    if not number:
        return "" if number is None else "0"
    return f"{number:.{digits}e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def short_number(value: float) -> str:
    """Such as 1e-5 and 2.5e-3."""
    return error_text(value, 3).replace(".000", "").replace("00e", "e").replace("0e", "e")


def snr_text(snr: float | None) -> str:
    return "" if snr is None else "nothing" if snr == -math.inf else f"{snr:.1f} dB"
