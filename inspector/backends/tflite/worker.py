"""Runs .tflite files with LiteRT's own kernels and no delegate. Imported in a worker process only."""

import copy
from collections.abc import Container
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from inspector.backends.tflite.format import IDENTIFIER, entry_of, indices, load, op_of
from inspector.errors import first_line
from inspector.workers.bisection import CannotRun, collect, run_whole
from inspector.workers.memory import remembered
from inspector.workers.results import Arrays, Results, captures
from inspector.workers.walks import downstream, needed

_LACKS_THE_OP = ("Didn't find op", "unresolved custom op", "Select TensorFlow op", "not supported", "Unsupported")


@captures
def capture(
    model: Path,
    feeds: Arrays,
    fetch: list[str],
    results: Results,
    signature: str | None,
    names_outputs: bool,
) -> str:
    loaded = _load(model, signature, names_outputs)
    results.outputs = [loaded.names[index] for index in loaded.entry.outputs]
    for name in (name for name in fetch if name not in loaded.places):
        results.failures[name] = ("the file has no such tensor", False)
    collect(results, fetch, partial(loaded.part, feeds), partial(downstream, loaded.steps, feeds))
    run_whole(results, partial(loaded.whole, feeds), any(loaded.places[name] in loaded.makers for name in feeds))
    return f"LiteRT {version('ai-edge-litert')}"


def _as_stored(array: np.ndarray, details: dict[str, Any]) -> np.ndarray:
    """Floats for a quantised tensor become its codes."""
    (scale, zero_point), dtype = details["quantization"], np.dtype(details["dtype"])
    if scale and array.dtype.kind == "f" and dtype.kind in "iu":
        array = np.clip(np.rint(array / np.float32(scale)) + zero_point, np.iinfo(dtype).min, np.iinfo(dtype).max)
    return array if dtype.kind in "SUO" else array.astype(dtype, copy=False)


def _in_pairs(array: np.ndarray) -> np.ndarray:
    return np.stack([array.real, array.imag], -1) if np.iscomplexobj(array) else array


def _refusal(error: Exception) -> CannotRun:
    return CannotRun(f"LiteRT says: {first_line(error)}", not any(each in str(error) for each in _LACKS_THE_OP))


def _interpreter(content: bytes) -> Any:
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=content, experimental_op_resolver_type=kernels)


class _Loaded:
    """A file, from which each run packs the ops that it needs. A new interpreter starts with blank states."""

    def __init__(self, path: Path, signature: str | None, names_outputs: bool) -> None:
        self._path, self._model = path, load(path)
        self.entry = entry_of(self._model, signature, names_outputs)
        self._graph, self.names = self._model.subgraphs[self.entry.subgraph], self.entry.names
        self._operators = self._graph.operators or []
        self.places = {name: index for index, name in enumerate(self.names)}
        self.makers = {place: n for n, each in enumerate(self._operators) for place in indices(each.outputs)}
        self.steps = [(self._named(each.inputs), self._named(each.outputs)) for each in self._operators]

    def _named(self, places: Any) -> list[str]:
        return [self.names[place] for place in indices(places) if place >= 0]

    def whole(self, feeds: Arrays) -> Arrays:
        """The untouched file."""
        try:
            interpreter = _interpreter(self._path.read_bytes())
            if self.entry.signature is None:
                places = indices(self._graph.inputs)
                arrays = _invoke(interpreter, [feeds.get(self.names[place]) for place in places])
                return dict(zip((self.names[each] for each in indices(self._graph.outputs)), arrays, strict=True))
            runner = interpreter.get_signature_runner(self.entry.signature)
            given = {
                key: _as_stored(feeds.get(self.names[each["index"]], np.zeros(each["shape"])), each)
                for key, each in runner.get_input_details().items()
            }
            found = runner(**given)
            return {
                self.names[each["index"]]: _in_pairs(found[key]) for key, each in runner.get_output_details().items()
            }
        except (RuntimeError, ValueError) as error:
            raise _refusal(error) from error

    def part(self, feeds: Arrays, fetch: list[str]) -> Arrays:
        """The readers of a fed tensor get a copy of it, which is an input. What is fetched is an output."""
        fed, wanted = {self.places[name] for name in feeds}, [self.places[name] for name in fetch]
        graph, model = copy.copy(self._graph), copy.copy(self._model)
        graph.tensors, graph.operators, copies = list(graph.tensors), [], dict[int, int]()
        for operator in map(copy.copy, self._needed(fetch, feeds)):
            op, is_builtin = op_of(model, operator)
            if not is_builtin and op.startswith("Flex"):
                raise CannotRun(f"LiteRT has no {op}", False)
            for place in fed.intersection(indices(operator.inputs)) - copies.keys():
                copies[place] = len(graph.tensors)
                graph.tensors.append(copy.copy(graph.tensors[place]))
                graph.tensors[-1].buffer = 0
            operator.inputs = [copies.get(place, place) for place in indices(operator.inputs)]
            graph.operators.append(operator)
        computed = [place for place in wanted if place in self.makers or place not in fed]
        if unfed := set(indices(graph.inputs)).intersection(p for each in graph.operators for p in each.inputs):
            raise CannotRun(f"the input {self.names[min(unfed)]} was not given", False)
        graph.inputs, graph.outputs = list(copies.values()), computed
        model.subgraphs, model.signatureDefs, model.metadata = [graph, *model.subgraphs[1:]], None, None
        try:
            given = [feeds[self.names[place]] for place in copies]
            arrays = _invoke(_interpreter(_packed(model)), given) if computed else []
        except (RuntimeError, ValueError) as error:
            raise _refusal(error) from error
        found = dict(zip((self.names[place] for place in computed), arrays, strict=True))
        return {name: found[name] if name in found else feeds[name] for name in fetch}

    def _needed(self, fetch: list[str], fed: Container[str]) -> list[Any]:
        """With those that set up tables and variables."""
        setting_up = {n for n, each in enumerate(self._operators) if op_of(self._model, each)[0] == "CALL_ONCE"}
        return [self._operators[number] for number in sorted(setting_up.union(needed(self.steps, fetch, fed)))]


def _packed(model: Any) -> bytes:
    """Without the weights that no op reads."""
    operators = ((graph, operator) for graph in model.subgraphs for operator in graph.operators or ())
    used = {
        graph.tensors[place].buffer for graph, operator in operators for place in indices(operator.inputs) if place >= 0
    }
    used |= {graph.tensors[place].buffer for graph in model.subgraphs for place in indices(graph.outputs)}
    model.buffers = [each if index in used else type(each)() for index, each in enumerate(model.buffers)]
    builder = flatbuffers.Builder(sum(len(each.data) for each in model.buffers if each.data is not None) + 2**16)
    builder.Finish(model.Pack(builder), file_identifier=IDENTIFIER)
    return bytes(builder.Output())


def _invoke(interpreter: Any, arrays: list[Any]) -> list[np.ndarray]:
    inputs = [
        (each, array) for each, array in zip(interpreter.get_input_details(), arrays, strict=True) if array is not None
    ]
    for details, array in inputs:
        is_pairs = np.issubdtype(details["dtype"], np.complexfloating)
        interpreter.resize_tensor_input(details["index"], array.shape[: -1 if is_pairs else None])
    interpreter.allocate_tensors()
    for details, array in inputs:
        is_pairs = np.issubdtype(details["dtype"], np.complexfloating)
        interpreter.set_tensor(
            details["index"], _as_stored(array[..., 0] + 1j * array[..., 1] if is_pairs else array, details)
        )
    interpreter.invoke()
    return [_in_pairs(interpreter.get_tensor(each["index"])) for each in interpreter.get_output_details()]


_load = remembered(_Loaded)
