"""A worker's side of a run: it computes tensors, and they are stored, measured or sketched, as was asked."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.workers.measure import Difference, as_dtype_of, measure
from inspector.workers.sketch import sketch_of
from inspector.workers.tensor_files import Stored, as_array


class Expectation(NamedTuple):
    """What a tensor should hold."""

    name: str
    stored: Stored
    may_cast: bool = False
    may_reshape: bool = False
    by_parts: bool = False

    def against(self, actual: np.ndarray) -> Difference:
        expected = np.asarray(Stored(*self.stored).load(), order="C")
        if self.may_reshape and actual.ndim != expected.ndim and actual.size == expected.size:
            actual = actual.reshape(expected.shape)
        return measure(expected, as_dtype_of(expected, actual) if self.may_cast else actual, self.by_parts)


class Results:
    """What a backend's `capture` collects."""

    def __init__(self, folder: str | None, expectations: Sequence[Expectation], sketches: bool) -> None:
        self._folder, self._wants_sketches = folder, sketches
        self._expected: dict[str, dict[int, Expectation]] = {}
        for index, each in enumerate(expectations):
            self._expected.setdefault(each.name, {})[index] = each
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.dtypes: dict[str, str] = {}
        self.files: dict[str, str] = {}
        self.differences: list[Difference | None] = [None] * len(expectations)
        self.sketches: dict[str, list[Any]] = {}
        self.failures: dict[str, tuple[str, bool]] = {}
        """Why, and whether the model is to blame."""
        self.outputs: list[str] = []
        self.whole_run_error: str | None = None

    def add(self, name: str, tensor: Any) -> None:
        """It raises if the disk is full, so call it where errors are not taken for the model's."""
        if (array := as_array(tensor)) is None:
            self.failures[name] = ("it is not a plain tensor", False)
            return
        self.shapes[name], self.dtypes[name] = array.shape, array.dtype.str
        if self._folder is not None:
            np.save(
                Path(self._folder, self.files.setdefault(name, f"{len(self.files)}.npy")), array, allow_pickle=False
            )
        for index, expectation in self._expected.get(name, {}).items():
            self.differences[index] = expectation.against(array)
        if self._wants_sketches and (sketch := sketch_of(array)):
            self.sketches[name] = sketch.packed()


def captures(capture: Callable[..., str]) -> Callable[..., dict[str, Any]]:
    """Turns `capture(model, feeds, fetch, results, **settings)`, which returns its framework's name, into a call."""

    @functools.wraps(capture)
    def call(
        model: str,
        feeds: dict[str, Sequence[Any]],
        fetch: list[str],
        folder: str | None,
        expectations: Sequence[Sequence[Any]] = (),
        sketches: bool = False,
        **settings: Any,
    ) -> dict[str, Any]:
        results = Results(folder, [Expectation(*each) for each in expectations], sketches)
        arrays = {name: np.asarray(Stored(*stored).load(), order="C") for name, stored in feeds.items()}
        engine = capture(Path(model), arrays, fetch, results, **settings)
        return {"engine": engine} | {key: value for key, value in vars(results).items() if not key.startswith("_")}

    return call
