"""A worker's side of a run: it computes tensors, and they are stored, measured or sketched, as was asked."""

import functools
import json
import os
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from inspector.workers.expectations import Expectation
from inspector.workers.sketch import sketch_of
from inspector.workers.tensor_files import Stored, as_array, labels_file, labels_of

Arrays = dict[str, np.ndarray]
T = TypeVar("T")
_THREADS = min(os.cpu_count() or 1, 4)
_POOL = ThreadPoolExecutor(_THREADS)


class Results:
    """What a backend's `capture` collects."""

    def __init__(self, as_written: bool = False, crashed: Collection[str] = ()) -> None:
        self.as_written = as_written
        """Whether the file must also run whole and untouched."""
        self.crashed = crashed
        """The tensors at which earlier tries of this run killed the worker."""
        self.arrays: dict[str, np.ndarray] = {}
        self.labels: dict[str, list[Any]] = {}
        """Of the arrays that stand for maps."""
        self.failures: dict[str, tuple[str, bool]] = {}
        """Why, and whether the model is to blame."""
        self.outputs: list[str] | None = None
        self.whole_run_error: str | None = None

    def add(self, name: str, tensor: Any) -> None:
        if (array := as_array(tensor)) is None:
            self.failures[name] = ("it is not a plain tensor", False)
        else:
            self.arrays[name] = array
            if labels := labels_of(tensor):
                self.labels[name] = labels


def captures(capture: Callable[..., str]) -> Callable[..., dict[str, Any]]:
    """Turns `capture(model, feeds, fetch, results, **settings)`, which returns its framework's name, into a call.

    Files are read before it and written after it, so that a full disk cannot pass for a failure of the model.
    """

    @functools.wraps(capture)
    def call(
        model: str,
        feeds: dict[str, Sequence[Any]],
        fetch: list[str],
        folder: str | None,
        expectations: Sequence[Sequence[Any]] = (),
        sketches: bool = False,
        as_written: bool = False,
        crashed: Sequence[str] = (),
        **settings: Any,
    ) -> dict[str, Any]:
        fed, results = dict(zip(feeds, _each(_load, feeds.values()), strict=True)), Results(as_written, crashed)
        engine, arrays = capture(Path(model), fed, fetch, results, **settings), results.arrays
        del fed
        files = {name: f"{index}.npy" for index, name in enumerate(arrays) if folder is not None}
        _each(lambda name: np.save(Path(folder or "", files[name]), arrays[name], allow_pickle=False), files)
        for name in files.keys() & results.labels.keys():
            labels_file(Path(folder or "", files[name])).write_text(json.dumps(results.labels[name]))
        expected = [Expectation(*each) for each in expectations]
        drawn = zip(arrays, _each(sketch_of, arrays.values()), strict=True) if sketches else ()
        return {
            "failures": results.failures,
            "outputs": results.outputs,
            "whole_run_error": results.whole_run_error,
            "arrays": {name: (array.shape, array.dtype.str) for name, array in arrays.items()},
            "engine": engine,
            "files": files,
            "differences": _each(
                lambda each: (
                    each.against(arrays[each.name], results.labels.get(each.name)) if each.name in arrays else None
                ),
                expected,
            ),
            "sketches": {name: sketch.packed() for name, sketch in drawn if sketch},
        }

    return call


def _load(stored: Sequence[Any]) -> np.ndarray:
    return np.asarray(Stored(*stored).load(), order="C")


def _each(work: Callable[[T], Any], items: Collection[T]) -> list[Any]:
    """On a few threads, since NumPy lets go of the interpreter. Each takes a share, as many tensors are tiny."""
    listed, results = list(items), [None] * len(items)

    def take_share(first: int) -> None:
        results[first::_THREADS] = map(work, listed[first::_THREADS])

    list(_POOL.map(take_share, range(min(_THREADS, len(listed)))))
    return results
