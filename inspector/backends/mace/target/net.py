"""The net being written. Its tensors get their names last, when it is known which of them are outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from inspector.backends.mace.format import TO_NCHW, DataFormat
from inspector.graph.permutations import Perm, identity, moves_no_data

Shape = tuple[int, ...]


@dataclass(eq=False)
class Tensor:
    """`shape` is as the file describes it. Every 4-D tensor counts as an NHWC image, whatever its axes mean."""

    name: str
    shape: Shape
    data_format: DataFormat
    is_alias: bool = False
    holds: "tuple[str, Perm] | None" = None
    """The step's tensor that this one becomes when it is transposed so, and reshaped."""

    @property
    def lies_as_described(self) -> bool:
        """On both devices, so that an op with no data format may read it."""
        return self.data_format != DataFormat.AUTO or moves_no_data(self.shape, TO_NCHW)


@dataclass(eq=False)
class Weight:
    name: str
    array: np.ndarray


class View(NamedTuple):
    """A tensor of the file, to be transposed and then reshaped. Neither is written until an op needs it."""

    tensor: Tensor
    perm: Perm

    @classmethod
    def of(cls, tensor: Tensor) -> "View":
        return cls(tensor, identity(len(tensor.shape)))


@dataclass
class Op:
    name: str
    type: str
    inputs: Sequence[Tensor | Weight]
    outputs: Sequence[Tensor]
    arguments: dict[str, Any]


@dataclass
class Net:
    """A MACE model before it is written."""

    is_gpu: bool
    is_half: bool
    ops: list[Op] = field(default_factory=list)
    inputs: dict[str, Tensor] = field(default_factory=dict)
    outputs: dict[str, Tensor] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)
    """The nodes that are missing from `ops`, and why."""
