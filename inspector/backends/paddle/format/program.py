"""A program in either encoding, as ops in running order whose tensors each have a name of their own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Slots = dict[str, list[str]]

# Outputs that only training needs.
BY_PRODUCTS = {"XShape", "MeanOut", "VarianceOut", "SavedMean", "SavedVariance", "Mean", "Variance", "ReserveSpace"}
BY_PRODUCTS |= {"Mask", "MidOut", "Norm", "Reserve", "DropoutState"}


class TensorType(NamedTuple):
    dtype: str | None
    dims: tuple[int, ...]
    """Negative where dynamic."""


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    type: str
    inputs: Slots
    outputs: Slots
    attributes: dict[str, Any]
    stored: Any
    """The op as the file has it."""
    has_body: bool = False

    @property
    def reads(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def writes(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]


class Program(ABC):
    """What both of Paddle's file formats are read into."""

    suffix: str
    """By which Paddle tells the encoding."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.weights: list[str] = []
        self.types: dict[str, TensorType] = {}

    @abstractmethod
    def excerpt(self, ops: Sequence[Op], fed: Mapping[str, TensorType], fetch: Sequence[str]) -> bytes:
        """A program of these ops and all the weights. Readers of a fed tensor read the input `feed_name(name)`."""


def feed_name(tensor: str) -> str:
    return f"{tensor}@fed"
