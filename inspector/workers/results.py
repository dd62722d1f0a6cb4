"""A worker's side of a run: it computes tensors, and they are stored, measured or sketched, as was asked."""

import functools
import json
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from inspector.workers.measure import LEAST_MASK, Difference, as_dtype_of, measure, unmasked
from inspector.workers.sketch import sketch_of
from inspector.workers.tensor_files import Stored, as_array, labels_file, labels_of

T = TypeVar("T")
_THREADS = min(os.cpu_count() or 1, 4)
_STARTED = "Computing "
_POOL = ThreadPoolExecutor(_THREADS)


class Expectation(NamedTuple):
    """What a tensor should hold."""

    name: str
    stored: Stored
    may_cast: bool = False
    may_reshape: bool = False
    by_parts: bool = False
    codes: Sequence[Any] = ()
    """If it is held in integer codes, their scale and zero point."""
    bounds: Sequence[float] = ()
    """In reduced precision, the range outside of which the model cannot tell values apart."""
    is_scores: bool = False
    steps: int = 0
    """If the reference itself is integer codes, by how many each may be off."""
    may_squeeze: bool = False

    def decoded(self, actual: np.ndarray) -> np.ndarray:
        """Some runtimes hand out the values of their codes."""
        if not self.codes or actual.dtype.kind == "f":
            return actual
        return np.asarray((actual - np.float32(self.codes[1])) * np.float32(self.codes[0]))

    def against(self, actual: np.ndarray, labels: list[Any] | None = None) -> Difference:
        if (
            labels
            and (file := labels_file(self.stored[0])).exists()
            and labels != (own := json.loads(file.read_text()))
        ):
            return Difference(finding=f"The labels are {labels!s:.100}, not {own!s:.100}")
        expected = _load(self.stored)
        if self.may_reshape and actual.ndim != expected.ndim and actual.size == expected.size:
            actual = actual.reshape(expected.shape)
        if self.may_squeeze and actual.squeeze().shape == expected.squeeze().shape:
            actual = actual.reshape(expected.shape)
        actual = self.decoded(actual)
        actual = as_dtype_of(expected, actual) if self.may_cast else actual
        if self.steps and (actual.shape, actual.dtype) == (expected.shape, expected.dtype):
            actual = np.where(np.abs(actual.astype(np.int64) - expected) <= self.steps, expected, actual)
        if (actual.shape, actual.dtype.kind) != (expected.shape, "f") or expected.dtype.kind != "f":
            return measure(expected, actual, self.by_parts)
        found = measure(expected, _within(expected, actual, *self.bounds) if self.bounds else actual, self.by_parts)
        if self.is_scores and expected.size:
            return found._replace(same_choice=float(np.mean(expected.argmax(-1) == actual.argmax(-1))))
        return found


def _within(expected: np.ndarray, actual: np.ndarray, low: float, high: float) -> np.ndarray:
    """Where both are past the same bound, or both are masked, they agree."""
    is_alike = ((expected <= low) & (actual <= low)) | ((expected >= high) & (actual >= high))
    if (rest := unmasked(expected)) is not None:
        is_alike |= ~rest & (actual <= -LEAST_MASK)
    return np.where(is_alike, expected, actual)


class Results:
    """What a backend's `capture` collects."""

    def __init__(self, as_written: bool = False, crashed: Collection[str] = ()) -> None:
        self.as_written, self._crashed = as_written, crashed
        self.arrays: dict[str, np.ndarray] = {}
        self.labels: dict[str, list[Any]] = {}
        """Of the arrays that stand for maps."""
        self.failures: dict[str, tuple[str, bool]] = {}
        """Why, and whether the model is to blame."""
        self.outputs: list[str] | None = None
        self.whole_run_error: str | None = None

    def may_start(self, name: str) -> bool:
        """For a runtime that can crash: names the tensor for the caller to find, unless it has crashed there before."""
        print(_STARTED + json.dumps(name), file=sys.stderr, flush=True)
        return name not in self._crashed

    def add(self, name: str, tensor: Any) -> None:
        if (array := as_array(tensor)) is None:
            self.failures[name] = ("it is not a plain tensor", False)
        else:
            self.arrays[name] = array
            if labels := labels_of(tensor):
                self.labels[name] = labels


def last_started(last_words: str) -> str | None:
    names = re.findall(f'^{_STARTED}(".*")$', last_words, re.MULTILINE)
    return json.loads(names[-1]) if names else None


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
