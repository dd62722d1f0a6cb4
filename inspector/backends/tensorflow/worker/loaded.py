"""What loading a SavedModel or a Keras model gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Loaded:
    """A model with variables, and its frozen twin."""

    graph_def: Any
    inputs: dict[str, str]
    """The model's own keys, with the tensors of `graph_def` that they stand for."""
    outputs: dict[str, str]
    run: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]
    """Runs the model as it was saved."""
    layers: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """The paths and classes of the Keras layers around each name scope."""
