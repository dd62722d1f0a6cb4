"""Turn writes in place into new tensors, since a graph's tensors never change.

A write gives a new version of the tensor, and of each one that it is a view of. Any other view of those is taken again
when it is next read.
"""

import contextlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from inspector.backends.pytorch.archive import Layout
from inspector.backends.pytorch.program import Body, Call, Ref, mapped

WRITE_BACK = "write_back"
"""Our one op of our own: a tensor, with new numbers in one of its views."""

_VIEWS = [
    "_unsafe_view",
    "alias",
    "as_strided",
    "chunk",
    "detach",
    "diagonal",
    "expand",
    "expand_as",
    "lift_fresh",
    "mT",
    "moveaxis",
    "movedim",
    "narrow",
    "numpy_T",
    "permute",
    "select",
    "slice",
    "split",
    "split_with_sizes",
    "squeeze",
    "swapaxes",
    "swapdims",
    "t",
    "tensor_split",
    "transpose",
    "unbind",
    "unflatten",
    "unfold",
    "unsqueeze",
    "view",
    "view_as",
]
_VIEWS_IF_STRIDES_ALLOW = ("flatten", "reshape", "reshape_as")
_VIEWS_IF_UNCHANGED = ("contiguous", "dropout", "feature_dropout", "to", "type_as")
_CHANGE_NO_NUMBERS = ("detach_", "requires_grad_", "squeeze_", "t_", "transpose_", "unsqueeze_")


class Version(NamedTuple):
    """A new tensor holds what `tensor` does once that many calls have run."""

    tensor: str
    calls_run: int


class Functional:
    """A body without writes."""

    def __init__(self, body: Body, layouts: dict[str, Layout]) -> None:
        self.versions: dict[str, Version] = {}
        self.written: list[str] = []
        self._layouts, self._calls, self._calls_run = layouts, list[Call](), 0
        self._views: dict[str, tuple[Call, str]] = {}
        self._newest: dict[str, str] = {}
        self._taken_from: dict[str, str] = {}
        """The version of its parent that a view's newest version agrees with."""
        self._counts = Counter[str]()
        for call in body.calls:
            self._add(call)
        self.body = replace(body, outputs=list(map(self._current, body.outputs)), calls=self._calls)

    def _add(self, call: Call) -> None:
        self._calls.append(replace(call, arguments=self._arguments(call)))
        self._calls_run += 1
        first = next(call.reads(), "")
        if call.op in _CHANGE_NO_NUMBERS or _is_view(call, first, self._layouts):
            self._views.update(dict.fromkeys(call.results, (call, first)))
            self._taken_from.update(dict.fromkeys(call.results, self._current(first)))
        elif call.written and call.results:
            self._write(call.written, call.results[0], call)
            self._views[call.results[0]] = (
                Call("torch.ops.aten.alias.default", {"self": Ref(call.written)}, call.results[:1]),
                call.written,
            )
            self._taken_from[call.results[0]] = call.results[0]

    def _arguments(self, call: Call) -> dict[str, Any]:
        def current(each: Any) -> Any:
            if isinstance(each, Body):
                return Functional(each, self._layouts).body
            return Ref(self._current(each.name)) if isinstance(each, Ref) else each

        return {name: mapped(argument, current) for name, argument in call.arguments.items() if name != "out"}

    def _current(self, name: str) -> str:
        chain = [name]
        while chain[-1] in self._views:
            chain.append(self._views[chain[-1]][1])
        for view in reversed(chain[:-1]):
            call, parent = self._views[view]
            if self._taken_from[view] != (newest := self._newest.get(parent, parent)):
                if call.op == "alias":
                    self._newest[view] = newest
                else:
                    results = [self._new_version(each) for each in call.results]
                    self._calls.append(replace(call, arguments=self._arguments(call), results=results))
                self._taken_from.update(dict.fromkeys(call.results, newest))
        return self._newest.get(name, name)

    def _write(self, name: str, version: str, writer: Call) -> None:
        self._newest[name] = version
        while name in self._views:
            call, parent = self._views[name]
            if call.op == "alias":
                self._newest[parent] = version
            else:
                view = {"src": Ref(version), "view": call.functional_op, "result": call.results.index(name)}
                arguments = self._arguments(call) | view
                version = self._new_version(parent)
                self._calls.append(Call(f"torch.ops.aten.{WRITE_BACK}.default", arguments, [version], writer.metadata))
            self._taken_from[name], name = version, parent
        self.written.append(name)

    def _new_version(self, name: str) -> str:
        self._counts[name] += 1
        self._newest[name] = version = f"{name}@{self._counts[name]}"
        self.versions[version], self._layouts[version] = Version(name, self._calls_run), self._layouts[name]
        return version


def _is_view(call: Call, first: str, layouts: Mapping[str, Layout]) -> bool:
    if not call.is_aten or not call.results or first not in layouts or call.results[0] not in layouts:
        return False
    given, result = layouts[first], layouts[call.results[0]]
    if call.op in _VIEWS_IF_STRIDES_ALLOW:
        with contextlib.suppress(ValueError):  # NumPy has PyTorch's rule, and reads nothing to apply it
            np.lib.stride_tricks.as_strided(np.zeros(1, np.uint8), given.example, given.strides).reshape(
                result.example, copy=False
            )
            return True
    if call.op in _VIEWS_IF_UNCHANGED:
        return given == result and not call.arguments.get("copy") and not call.arguments.get("train")
    return call.op in _VIEWS
