"""Two canvases that scroll and zoom together, with twin nodes level with each other."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from PySide6.QtCore import QObject, QPointF

from ui.canvas.painting import top_middle
from ui.canvas.view import Canvas


class CanvasLink(QObject):
    """Keeps two canvases looking at the same layers."""

    def __init__(self, left: Canvas, right: Canvas) -> None:
        super().__init__(right)
        self._left, self._right = left, right
        self.left_of: dict[str, str] = {}
        self.right_of: dict[str, str] = {}
        self._heights = np.zeros((1, 2))
        """Of twins, left and right. Both columns rise, so that one side never scrolls against the other."""
        for leader in (left, right):
            leader.moved.connect(partial(self.follow, leader))

    def set_twins(self, left_of: Mapping[str, str]) -> None:
        left, right = self._left.scene, self._right.scene
        self.left_of, self.right_of, self._heights = {}, {}, np.zeros((1, 2))
        if left is None or right is None:
            return
        self.left_of = {box: twin for box, twin in left_of.items() if box in right.index and twin in left.index}
        self.right_of = {twin: box for box, twin in reversed(self.left_of.items())}
        tops = [(left.areas[left.index[a], 1], right.areas[right.index[b], 1]) for a, b in self.right_of.items()]
        self._heights = np.sort(np.array([(0.0, 0.0), *tops]), axis=0)

    def twin_of(self, canvas: Canvas, box: str | None) -> str | None:
        """A node with no twin, such as a conv before its batch norm, counts toward the next one that has."""
        twins = self.left_of if canvas is self._right else self.right_of
        if box is None or box in twins or canvas.scene is None or not twins:
            return twins.get(box or "")
        readers: dict[str, list[str]] = {}
        for link in canvas.scene.links:
            readers.setdefault(link.source, []).append(link.target)
        reached = [box]
        for each in reached:
            if each in twins:
                return twins[each]
            reached += readers.pop(each, ())
        return None

    def follow(self, leader: Canvas) -> None:
        if self._left.scene is None:
            return
        own, other = self._heights.T if leader is self._left else self._heights.T[::-1]
        shift = float(np.interp(leader.centre.y(), own, other - own))
        self._other(leader).place(leader.centre + QPointF(0, shift), leader.zoom)

    def level(self, leader: Canvas, box: str | None, twin: str | None) -> None:
        """Put `twin` at the place on its canvas where `box` is on the leader."""
        follower = self._other(leader)
        here = leader.scene.area_of([box or ""]) if leader.scene else None
        there = follower.scene.area_of([twin or ""]) if follower.scene else None
        if here and there:
            follower.place(leader.centre + top_middle(there) - top_middle(here), leader.zoom)

    def _other(self, canvas: Canvas) -> Canvas:
        return self._right if canvas is self._left else self._left
