"""Gives each tensor a block of memory, so that tensors that are never live together share one."""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_CANDIDATES = 12
"""How many idle blocks are tried on each side of a tensor's area. It keeps the plan near-linear."""


class Extent(NamedTuple):
    """A rectangle of cells of `unit` bytes each. Plain memory is one row of single bytes."""

    width: int
    height: int = 1
    unit: int = 1

    @property
    def size(self) -> int:
        return self.width * self.height * self.unit

    def grown_to(self, other: "Extent") -> "Extent":
        return Extent(max(self.width, other.width), max(self.height, other.height), self.unit)


class Lifetime(NamedTuple):
    """From the position of the node that writes a tensor to that of its last reader, both included."""

    tensor: str
    first: int
    last: int
    extent: Extent


@dataclass(frozen=True, eq=False)
class Plan:
    """The block that each tensor gets, and when it is live."""

    nodes: tuple[str, ...]
    """In running order."""
    lifetimes: tuple[Lifetime, ...]
    assigned: tuple[int, ...]
    """Each lifetime's block."""
    blocks: tuple[Extent, ...]
    in_images: bool
    remark: str = ""

    @property
    def block_noun(self) -> str:
        return "image" if self.in_images else "block"

    def extent_text(self, extent: Extent) -> str:
        size = size_text(extent.size)
        return f"{extent.width}×{extent.height}, {size}" if self.in_images else size

    @property
    def before(self) -> int:
        """The bytes needed if every tensor has memory of its own."""
        return sum(each.extent.size for each in self.lifetimes)

    @property
    def after(self) -> int:
        return sum(block.size for block in self.blocks)

    @property
    def live(self) -> np.ndarray:
        """The bytes of the tensors that are live at each node. No plan for this order needs less than the largest."""
        changes = np.zeros(len(self.nodes) + 1)
        for each in self.lifetimes:
            changes[each.first] += each.extent.size
            changes[each.last + 1] -= each.extent.size
        return changes.cumsum()[:-1]


def assign_blocks(lifetimes: Sequence[Lifetime]) -> tuple[tuple[int, ...], tuple[Extent, ...]]:
    """For lifetimes in the order in which they start. A node never writes over its own input."""
    assigned, blocks = list[int](), list[Extent]()
    busy: list[tuple[int, int]] = []
    idle: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by unit: sizes and blocks, in order
    for each in lifetimes:
        while busy and busy[0][0] < each.first:
            freed = heapq.heappop(busy)[1]
            bisect.insort(idle[blocks[freed].unit], (blocks[freed].size, freed))
        block = _take_best_fit(idle[each.extent.unit], blocks, each.extent)
        if block is None:
            block = len(blocks)
            blocks.append(each.extent)
        blocks[block] = blocks[block].grown_to(each.extent)
        heapq.heappush(busy, (each.last, block))
        assigned.append(block)
    return tuple(assigned), tuple(blocks)


def _take_best_fit(idle: list[tuple[int, int]], blocks: list[Extent], need: Extent) -> int | None:
    """The smallest of the blocks that grow least. None if a new one costs less, as for a wide image and a tall one."""
    middle = bisect.bisect_left(idle, (need.size, 0))
    nearby = range(max(middle - _CANDIDATES, 0), min(middle + _CANDIDATES, len(idle)))
    if not nearby:
        return None
    growth, position = min((blocks[idle[at][1]].grown_to(need).size - idle[at][0], at) for at in nearby)
    return idle.pop(position)[1] if growth <= need.size else None


def size_text(size: float) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size:.0f} bytes"
