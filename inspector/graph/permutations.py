"""Axis orders, as `numpy.transpose` takes them."""

from collections.abc import Sequence
from typing import TypeVar

Perm = tuple[int, ...]
T = TypeVar("T")


def identity(rank: int) -> Perm:
    return tuple(range(rank))


def is_identity(perm: Sequence[int]) -> bool:
    return all(axis == position for position, axis in enumerate(perm))


def permute(items: Sequence[T], perm: Sequence[int]) -> tuple[T, ...]:
    """Per-axis items after a transpose. On a perm, it gives `items` followed by `perm`."""
    return tuple(items[axis] for axis in perm)


def inverse(perm: Sequence[int]) -> Perm:
    return tuple(sorted(range(len(perm)), key=perm.__getitem__))


def channels_first(rank: int, channel_axis: int = -1) -> Perm:
    axis = channel_axis % rank
    return (0, axis, *(other for other in range(1, rank) if other != axis))


def without_axes(perm: Sequence[int], dropped: Sequence[int]) -> Perm:
    """What is left of a transpose when these axes of its result are removed."""
    kept = [axis for position, axis in enumerate(perm) if position not in dropped]
    return tuple(sorted(kept).index(axis) for axis in kept)


def moves_no_data(shape: Sequence[int | str], perm: Sequence[int]) -> bool:
    """Whether only axes of size 1 change place, which makes the transpose a reshape."""
    moved = [axis for axis in perm if shape[axis] != 1]
    return moved == sorted(moved)
