"""Run a .mnn file on MNN's CPU backend, in float32."""

import math
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import MNN
import numpy as np
from MNN import expr

from inspector.backends.mnn.format import Layout, Net
from inspector.backends.mnn.worker.native import private_directory, with_printout
from inspector.workers.results import Results, captures

_FILE = "model.mnn"
_WINOGRAD_HINT = 3
_LAYOUTS = {Layout.NCHW: expr.NCHW, Layout.NHWC: expr.NHWC, Layout.NC4HW4: expr.NC4HW4}
_DTYPES = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8, "int8": expr.int8}


class _Form(NamedTuple):
    """How MNN holds a tensor. Its readers take that for granted, so a fed one must be held in the same way."""

    layout: Layout
    dtype: str
    shape: tuple[int, ...] | None = None


class _CannotRun(Exception):
    pass


@captures
def capture(
    model: Path,
    feeds: dict[str, np.ndarray],
    fetch: list[str],
    results: Results,
    as_written: bool = False,
    dtypes: Mapping[str, str] | None = None,
) -> str:
    """With `as_written`, the outputs come from the untouched file, asked for nothing else.

    `dtypes` says what tensors stand for, since MNN holds int64 and bool as int32, and every float as float32.
    """
    net = Net(model.read_bytes())
    arrays = {name: array for name, array in feeds.items() if name in net.producers}
    with private_directory():
        if (weights := Path(f"{model}.weight")).is_file():
            shutil.copyfile(weights, f"{_FILE}.weight")
        packed = {name: twin for name in arrays if (twin := _packed_twin(net, name)) and twin not in arrays}
        run = _Run(net, arrays | {twin: arrays[name] for name, twin in packed.items()})
        computed, failures = run.compute(list(dict.fromkeys(packed.get(name, name) for name in fetch)))
        found = {name: computed[key] for name in fetch if (key := packed.get(name, name)) in computed}
        results.failures = {name: failures[packed.get(name, name)] for name in fetch if name not in found}
        if as_written:
            try:
                outputs = run.whole()
                found |= {} if run.cuts else {name: outputs[name] for name in fetch if name in outputs}
            except _CannotRun as error:
                results.whole_run_error = str(error)
    for name, array in found.items():
        results.add(name, _as_declared(array, (dtypes or {}).get(name)))
    results.outputs = net.outputs
    return f"MNN {MNN.version()}"


def _packed_twin(net: Net, name: str) -> str | None:
    """An output is an unpacked copy, and the layers that seem to read it read the tensor that it was copied from."""
    op = net.producers[name]
    is_copy = op.type == "Identity" and name in net.outputs and op.inputs[0] not in net.inputs
    return op.inputs[0] if is_copy else None


def _exact_runtime() -> Any:
    """By default MNN may compute in float16, and its Winograd convolutions are off by several tolerances."""
    runtime = MNN.nn.create_runtime_manager(({"backend": 0, "precision": "high", "numThread": 1},))
    runtime.set_hint(_WINOGRAD_HINT, 0)
    return runtime


def _as_declared(array: np.ndarray, dtype: str | None) -> np.ndarray:
    if dtype is None or (np.dtype(dtype).kind == "f") != (array.dtype.kind == "f"):
        return array
    declared = array.astype(dtype)
    return declared if array.dtype.kind == "f" or np.array_equal(declared, array) else array


class _Run:
    """One sample's feeds, and what has been learnt of how MNN holds each cut tensor."""

    def __init__(self, net: Net, feeds: dict[str, np.ndarray]) -> None:
        self._net, self._feeds = net, feeds
        self.cuts = [name for name in feeds if name not in net.inputs]
        self._forms = {name: _Form(each.layout, each.dtype) for name, each in net.inputs.items()}
        self._fed = {name: name for name in net.inputs}
        """The name that each fed tensor has in the file on disk."""

    def whole(self) -> dict[str, np.ndarray]:
        Path(_FILE).write_bytes(self._net.data)
        return self._execute({name: name for name in self._net.inputs}, self._net.outputs)

    def compute(self, fetch: list[str]) -> tuple[dict[str, np.ndarray], dict[str, tuple[str, bool]]]:
        """A cut's form is learnt by computing it, which past a broken layer needs the cuts above it."""
        needed = self._upstream(fetch, self._feeds)
        cuts = [name for name in self._net.producers if name in needed and name in self.cuts]
        while unknown := [name for name in cuts if name not in self._forms]:
            if not self._attempt(cuts, unknown)[0]:
                break
        return self._attempt(cuts, fetch)

    def _attempt(self, cuts: list[str], fetch: list[str]) -> tuple[dict[str, np.ndarray], dict[str, tuple[str, bool]]]:
        data, fed = self._net.with_cuts([name for name in cuts if name in self._forms])
        Path(_FILE).write_bytes(data)
        self._fed = {name: name for name in self._net.inputs} | fed
        found = {name: np.array(self._feeds[name]) for name in fetch if name in self._net.inputs}
        failures = {
            name: ("the MNN file has no such tensor", True) for name in fetch if name not in self._net.producers
        }
        self._bisect([name for name in fetch if name not in found], found, failures)
        return found, failures

    def _bisect(self, fetch: list[str], found: dict[str, np.ndarray], failures: dict[str, tuple[str, bool]]) -> None:
        """One broken layer fails the whole run, so halve the list until it stands alone."""
        fetch = [name for name in fetch if name not in failures]
        if not fetch:
            return
        try:
            needed = self._upstream(fetch, self._fed) | self._net.inputs.keys()  # it crashes on no input at all
            found |= self._execute({name: fed for name, fed in self._fed.items() if name in needed}, fetch)
        except _CannotRun as error:
            if len(fetch) > 1:
                self._bisect(fetch[: len(fetch) // 2], found, failures)
                self._bisect(fetch[len(fetch) // 2 :], found, failures)
                return
            failures[fetch[0]], broken = (str(error), True), set(fetch)
            for op in self._net.ops:
                if any(name in broken and name not in self._fed for name in op.inputs):
                    broken.update(op.outputs)
            for name in broken:
                failures.setdefault(name, (f"it needs {fetch[0]}, which MNN cannot compute", False))

    def _upstream(self, fetch: list[str], given: Collection[str]) -> set[str]:
        """What is read on the way from `given` to `fetch`."""
        read, pending = set[str](), list(fetch)
        while pending:
            op = self._net.producers.get(pending.pop())
            fresh = set(op.inputs if op else ()) - read
            read |= fresh
            pending += [name for name in fresh if name not in given]
        return read

    def _execute(self, fed: dict[str, str], fetch: list[str]) -> dict[str, np.ndarray]:
        runtime = _exact_runtime()

        def forward() -> dict[str, np.ndarray]:
            try:
                module = MNN.nn.load_module_from_file(_FILE, list(fed.values()), fetch, runtime_manager=runtime)
                results = module.forward([self._variable(name) for name in fed])
                return {name: self._read(name, each) for name, each in zip(fetch, results, strict=False)}
            except (SystemError, RuntimeError):
                return {}

        if missing := [name for name in fed if name not in self._feeds]:
            raise _CannotRun(f"MNN needs a value for {missing[0]}")
        arrays, said = with_printout(forward)
        if len(arrays) < len(fetch):
            raise _CannotRun(f"MNN says: {next(iter(said.strip().splitlines()), 'it cannot run this')[:300]}")
        return arrays

    def _variable(self, name: str) -> Any:
        layout, dtype, shape = self._forms[name]
        array = np.array(self._feeds[name], dtype, order="C")
        if shape is not None and len(shape) != array.ndim and math.prod(shape) == array.size:
            array = array.reshape(shape)  # a dense layer, for one, became a convolution of 1×1 images
        plain = Layout.NCHW if layout is Layout.NC4HW4 else layout
        variable = expr.placeholder(list(array.shape), _LAYOUTS[plain], _DTYPES[dtype])
        if array.size:
            variable.write(array.reshape(-1))
        return variable if layout is plain else expr.convert(variable, _LAYOUTS[layout])

    def _read(self, name: str, variable: Any) -> np.ndarray:
        layout = next(ours for ours, theirs in _LAYOUTS.items() if variable.data_format == theirs)
        if 0 in variable.shape:
            array = np.zeros(variable.shape, next(ours for ours, theirs in _DTYPES.items() if variable.dtype == theirs))
        else:
            unpacked = expr.convert(variable, expr.NCHW) if layout is Layout.NC4HW4 else variable
            array = np.array(unpacked.read()).reshape(variable.shape)
        self._forms.setdefault(name, _Form(layout, array.dtype.name, array.shape))
        return array
