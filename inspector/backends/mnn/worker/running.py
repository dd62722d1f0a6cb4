"""Run a .mnn file on MNN's CPU backend, in float32."""

import functools
import math
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import MNN
import numpy as np
from MNN import expr

from inspector.backends.mnn.codes import coded_tensors
from inspector.backends.mnn.format.net import Net, held_as
from inspector.backends.mnn.worker.floats import without_integers
from inspector.workers.bisection import CannotRun, collect, run_whole
from inspector.workers.memory import remembered
from inspector.workers.native import private_directory, with_printout
from inspector.workers.results import Results, captures
from inspector.workers.tensor_files import read_arrays
from inspector.workers.walks import downstream, needed

_FILE = "model.mnn"
_WINOGRAD_HINT = 3
_LAYOUTS = {"NCHW": expr.NCHW, "NHWC": expr.NHWC, "NC4HW4": expr.NC4HW4}
_PACKED = "NC4HW4"
"""With the channels in fours."""
_DTYPES = {"float32": expr.float, "int32": expr.int, "uint8": expr.uint8, "int8": expr.int8}


class _Form(NamedTuple):
    """How MNN holds a tensor. Its readers take that for granted, so a fed one must be held in the same way."""

    layout: str
    dtype: str
    shape: tuple[int, ...] | None = None


@captures
def capture(
    model: Path,
    feeds: dict[str, np.ndarray],
    fetch: list[str],
    results: Results,
    dtypes: Mapping[str, str] | None = None,
    float_weights: str | None = None,
    with_defaults: bool = False,
) -> str:
    """`dtypes` says what tensors stand for, since MNN holds int64 and bool as int32, and every float as float32.

    `float_weights` holds weights that replace the file's, and no op then runs in integers.
    """
    net = _load(model, float_weights)
    read = {name for op in net.ops for name in op.inputs}
    unread = {name: np.zeros(np.maximum(each["dims"], 1)) for name, each in net.inputs.items() if name not in read}
    arrays = unread | {name: array for name, array in feeds.items() if name in net.producers}
    with private_directory():
        if (weights := Path(f"{model}.weight")).is_file():
            shutil.copyfile(weights, f"{_FILE}.weight")
        packed = {name: twin for name in arrays if (twin := _packed_twin(net, name)) and twin not in arrays}
        run = _Run(net, arrays | {twin: arrays[name] for name, twin in packed.items()}, with_defaults)
        computed = run.compute(list(dict.fromkeys(packed.get(name, name) for name in fetch)))
        for name, key in ((name, packed.get(name, name)) for name in fetch):
            if key in computed.arrays:
                results.add(name, computed.arrays[key])
            else:
                results.failures[name] = computed.failures[key]
        run_whole(results, run.whole, bool(run.cuts))
    results.arrays = {name: _as_declared(array, (dtypes or {}).get(name)) for name, array in results.arrays.items()}
    results.outputs = net.outputs
    return f"MNN {MNN.version()}"


@remembered
def _load(path: Path, float_weights: str | None) -> Net:
    net = Net(path.read_bytes())
    return without_integers(net, read_arrays(Path(float_weights))) if float_weights else net


def _packed_twin(net: Net, name: str) -> str | None:
    """An output is an unpacked copy, and the layers that seem to read it read the tensor that it was copied from."""
    op = net.producers[name]
    is_copy = op.only_repacks and name in net.outputs and op.inputs[0] not in net.inputs
    return op.inputs[0] if is_copy else None


def _exact_runtime() -> Any:
    """By default MNN may compute in float16, and its Winograd convolutions are off by several tolerances."""
    runtime = MNN.nn.create_runtime_manager(({"backend": 0, "precision": "high", "numThread": 1},))
    runtime.set_hint(_WINOGRAD_HINT, 0)
    return runtime


@functools.cache
def _code_of_zero() -> np.int8:
    zeros, ones = (expr.const(np.full(4, each, np.float32), [1, 4, 1, 1], expr.NCHW) for each in (0, 1))
    return np.array(expr.quant(expr.convert(zeros, expr.NC4HW4), ones, -127, 127).read()).flat[0]


def _as_declared(array: np.ndarray, dtype: str | None) -> np.ndarray:
    if dtype is None or (np.dtype(dtype).kind == "f") != (array.dtype.kind == "f"):
        return array
    declared = array.astype(dtype)
    return declared if array.dtype.kind == "f" or np.array_equal(declared, array) else array


class _Run:
    """One sample's feeds, and what has been learnt of how MNN holds each cut tensor."""

    def __init__(self, net: Net, feeds: dict[str, np.ndarray], with_defaults: bool) -> None:
        self._net, self._feeds, self._with_defaults = net, feeds, with_defaults
        self._steps = [(op.inputs, op.outputs) for op in net.ops]
        self._coded = coded_tensors(net)
        self.cuts = [name for name in feeds if name not in net.inputs]
        self._forms = {name: _Form(each["layout"], held_as(each["dtype"])) for name, each in net.inputs.items()}
        self._fed = {name: name for name in net.inputs}
        """The name that each fed tensor has in the file on disk."""

    def whole(self) -> dict[str, np.ndarray]:
        Path(_FILE).write_bytes(self._net.data)
        return self._execute({name: name for name in self._net.inputs}, self._net.outputs)

    def compute(self, fetch: list[str]) -> Results:
        """A cut's form is learnt by computing it, which past a broken layer needs the cuts above it."""
        read = self._upstream(fetch, self._feeds)
        cuts = [name for name in self._net.producers if name in read and name in self.cuts]
        while unknown := [name for name in cuts if name not in self._forms]:
            if not self._attempt(cuts, unknown).arrays:
                break
        return self._attempt(cuts, fetch)

    def _attempt(self, cuts: list[str], fetch: list[str]) -> Results:
        data, fed = self._net.with_cuts([name for name in cuts if name in self._forms])
        Path(_FILE).write_bytes(data)
        self._fed, results = {name: name for name in self._net.inputs} | fed, Results()
        results.arrays = {name: np.array(self._feeds[name]) for name in fetch if name in self._net.inputs}
        unknown = (name for name in fetch if name not in self._net.producers)
        results.failures = dict.fromkeys(unknown, ("the MNN file has no such tensor", True))
        collect(
            results,
            [name for name in fetch if name not in results.arrays],
            self._part,
            functools.partial(downstream, self._steps, self._fed),
        )
        return results

    def _part(self, fetch: list[str]) -> dict[str, np.ndarray]:
        read = self._upstream(fetch, self._fed) | self._net.inputs.keys()  # it crashes on no input at all
        return self._execute({name: fed for name, fed in self._fed.items() if name in read}, fetch)

    def _upstream(self, fetch: list[str], given: Collection[str]) -> set[str]:
        """What is read on the way from `given` to `fetch`."""
        return {name for place in needed(self._steps, fetch, given) for name in self._steps[place][0]}

    def _execute(self, fed: dict[str, str], fetch: list[str]) -> dict[str, np.ndarray]:
        options = {} if self._with_defaults else {"runtime_manager": _exact_runtime()}

        def forward() -> dict[str, np.ndarray]:
            try:
                module = MNN.nn.load_module_from_file(_FILE, list(fed.values()), fetch, **options)
                results = module.forward([self._variable(name) for name in fed])
                return {name: self._read(name, each) for name, each in zip(fetch, results, strict=False)}
            except (SystemError, RuntimeError):
                return {}

        if missing := [name for name in fed if name not in self._feeds]:
            raise CannotRun(f"MNN needs a value for {missing[0]}", False)
        arrays, said = with_printout(forward)
        if len(arrays) < len(fetch):
            raise CannotRun(f"MNN says: {next(iter(said.strip().splitlines()), 'it cannot run this')[:300]}", True)
        return arrays

    def _variable(self, name: str) -> Any:
        layout, dtype, shape = self._forms[name]
        array = self._recoded(name, np.array(self._feeds[name], dtype, order="C"))
        if shape is not None and len(shape) != array.ndim and math.prod(shape) == array.size:
            array = array.reshape(shape)  # a dense layer, for one, became a convolution of 1×1 images
        plain = "NCHW" if layout == _PACKED else layout
        variable = expr.placeholder(list(array.shape), _LAYOUTS[plain], _DTYPES[dtype])
        if array.size:
            variable.write(array.reshape(-1))
        return variable if layout == plain else expr.convert(variable, _LAYOUTS[layout])

    def _read(self, name: str, variable: Any) -> np.ndarray:
        layout = next(ours for ours, theirs in _LAYOUTS.items() if variable.data_format == theirs)
        if 0 in variable.shape:
            array = np.zeros(variable.shape, next(ours for ours, theirs in _DTYPES.items() if variable.dtype == theirs))
        else:
            unpacked = expr.convert(variable, expr.NCHW) if layout == _PACKED else variable
            array = np.array(unpacked.read()).reshape(variable.shape)
        self._forms.setdefault(name, _Form(layout, array.dtype.name, array.shape))
        return self._recoded(name, array)

    def _recoded(self, name: str, array: np.ndarray) -> np.ndarray:
        """To or from the way that MNN holds int8 codes. On x86 it adds 128, which flips the top bit."""
        return array ^ _code_of_zero() if name in self._coded and array.dtype == np.int8 else array
