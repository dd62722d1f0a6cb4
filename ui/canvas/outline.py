"""How much of a model the user has unfolded. It holds from step to step."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ui.canvas.bodies import BodyPath

LARGE = 1000
"""A graph with more boxes opens collapsed."""


@dataclass(frozen=True)
class Outline:
    """Which groups are open, and which body has been entered."""

    is_collapsed: bool = False
    exceptions: frozenset[str] = frozenset()
    """The groups that are not as `is_collapsed` says."""
    path: BodyPath = ()
    only_changes: bool = False
    kept: frozenset[str] = frozenset()
    """Nodes to show although they are far from any change."""
    shows_quantisers: bool = False
    """As nodes, in the place of badges."""

    def is_open(self, group: str) -> bool:
        return self.is_collapsed == (group in self.exceptions)

    def with_groups(self, groups: Iterable[str], are_open: bool) -> "Outline":
        change = self.exceptions.union if are_open == self.is_collapsed else self.exceptions.difference
        return replace(self, exceptions=change(groups))
