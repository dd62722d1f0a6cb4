"""Figures as text."""


def error_text(number: float | None, digits: int = 1) -> str:
    if not number:
        return "" if number is None else "0"
    return f"{number:.{digits}e}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
