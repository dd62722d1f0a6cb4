"""Unique names."""


class Names:
    """Hands out names that are not yet taken."""

    def __init__(self) -> None:
        self.taken: set[str] = set()
        self._last_suffix: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self.taken:
            self._last_suffix[wanted] = self._last_suffix.get(wanted, 1) + 1
            name = f"{wanted}_{self._last_suffix[wanted]}"
        self.taken.add(name)
        return name
