"""Runs an exported program with PyTorch's own ops, writes in place included. Imported in a worker process only."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch

from inspector.backends.pytorch.allowed import ALLOWED
from inspector.backends.pytorch.program import Body, Call, Code, Program, Ref, mapped
from inspector.errors import first_line
from inspector.workers.bisection import CannotRun
from inspector.workers.memory import remembered
from inspector.workers.results import Results, captures

_load = remembered(Program)
_FORMATS = {1: torch.contiguous_format, 2: torch.channels_last, 3: torch.channels_last_3d, 4: torch.preserve_format}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(operator, name)
        for name in [
            "add",
            "and_",
            "eq",
            "floordiv",
            "ge",
            "gt",
            "le",
            "lt",
            "mod",
            "mul",
            "ne",
            "neg",
            "or_",
            "pow",
            "sub",
            "truediv",
        ]
    },
    **{"ceil": math.ceil, "floor": math.floor, "trunc": math.trunc, "sym_float": float, "sym_int": int},
    **{"sym_max": max, "sym_min": min, "sym_not": operator.not_, "sym_sqrt": math.sqrt},
}


@captures
def capture(
    model: Path,
    feeds: dict[str, np.ndarray],
    fetch: list[str],
    results: Results,
    versions: dict[str, tuple[str, int]],
) -> str:
    program, stops = _load(model), defaultdict[int, list[tuple[str, str]]](list)
    made = program.body.calls_needed()
    for name in dict.fromkeys([*feeds, *fetch]):
        tensor, calls_run = versions.get(name, (name, made.get(name, 0)))
        is_final = name in program.body.outputs and name not in feeds  # it then shows a write that we have missed
        stops[len(program.body.calls) if is_final else calls_run].append((name, tensor))
    last_read = {name: count for count, call in enumerate(program.body.calls, 1) for name in call.reads()}
    for count, stop in stops.items():
        last_read.update({tensor: max(count, last_read.get(tensor, 0)) for _, tensor in stop})
    held: dict[str, Any] = {name: _tensor(array) for name, array in program.weights.items()}
    results.outputs, wanted = program.body.outputs, set(fetch)
    torch.manual_seed(0)
    for count, call in enumerate([None, *program.body.calls][: max(stops, default=0) + 1]):
        if call is not None:
            _run(call, held)
        for name, tensor in stops[count]:
            found = held.get(tensor)
            if name in feeds:
                held[tensor] = feeds[name].item() if tensor in program.sizes else _tensor(feeds[name])
            if name in wanted:
                _record(results, name, held.get(tensor) if found is None else found)
        for name in (*call.reads(), *call.results) if call else ():
            if last_read.get(name, 0) <= count:
                held.pop(name, None)
    return f"PyTorch {torch.__version__}"


def _record(results: Results, name: str, found: Any) -> None:
    if found is None or isinstance(found, CannotRun):
        results.failures[name] = (str(found or "the program has no such tensor"), bool(found and found.is_models_fault))
    elif not isinstance(found, torch.Tensor):
        results.add(name, np.asarray(found, np.float32 if isinstance(found, float) else None))
    elif found.dtype == torch.bfloat16:
        results.add(name, found.float().numpy().astype(ml_dtypes.bfloat16))
    else:
        results.add(name, (torch.view_as_real(found.resolve_conj()) if found.is_complex() else found).numpy().copy())


def _tensor(array: np.ndarray) -> torch.Tensor:
    """A copy, since the program may write into it."""
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(np.array(array))


def _run(call: Call, held: dict[str, Any]) -> None:
    """What cannot be computed is held as the reason why."""
    try:
        for name in call.reads():
            if isinstance(found := held.get(name), CannotRun):
                raise CannotRun(
                    str(found) if str(found).startswith("it needs") else f"it needs {name}, where {found}", False
                )
            if found is None:
                raise CannotRun(f"it needs {name}, which was not given", False)
        arguments = {name: mapped(each, lambda item: _argument(item, held)) for name, each in call.arguments.items()}
        try:
            computed = _call(call, arguments)
        except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise CannotRun(f"PyTorch says: {first_line(error)}", True) from error
        held.update(zip(call.results, computed if isinstance(computed, list | tuple) else [computed], strict=False))
    except CannotRun as failure:
        held.update(dict.fromkeys([*call.results, *_sharing(held.get(call.written or ""), held)], failure))


def _sharing(written: Any, held: Mapping[str, Any]) -> list[str]:
    """The tensors that a write would have reached."""
    if not isinstance(written, torch.Tensor):
        return []
    tensors = ((name, each) for name, each in held.items() if isinstance(each, torch.Tensor))
    return [name for name, each in tensors if each.untyped_storage().data_ptr() == written.untyped_storage().data_ptr()]


def _argument(item: Any, held: Mapping[str, Any]) -> Any:
    if not isinstance(item, Code):
        return held[item.name] if isinstance(item, Ref) else item
    if item.kind == "scalar_type":
        return getattr(torch, item.value)
    if item.kind == "complex":
        return complex(item.value["real"], item.value["imag"])
    return (
        _FORMATS.get(item.value)
        if item.kind == "memory_format"
        else {"device": "cpu", "layout": torch.strided}.get(item.kind)
    )


def _call(call: Call, arguments: dict[str, Any]) -> Any:
    if call.is_aten and call.functional_op in ALLOWED:
        computed = getattr(getattr(torch.ops.aten, call.op), call.target.rpartition(".")[2])(**arguments)
        return computed.zero_() if "empty" in call.op else computed  # or it holds whatever was in memory
    if call.target == "torch.ops.higher_order.cond":
        condition, then, otherwise, operands = arguments.values()
        return _run_body(then if condition else otherwise, operands)
    if not call.target.startswith("torch.ops.") and call.op in _ON_NUMBERS:
        numbers = (np.asarray(each)[()] for each in arguments.values())  # Python's integers have no bound
        return np.asarray(_ON_NUMBERS[call.op](*numbers)).item()
    raise CannotRun(f"{call.op} is not among the PyTorch ops that we call", False)


def _run_body(body: Body, operands: list[Any]) -> list[Any]:
    held = dict(zip(body.inputs, operands, strict=True))
    for call in body.calls:
        _run(call, held)
    return [held[name] for name in body.outputs]
