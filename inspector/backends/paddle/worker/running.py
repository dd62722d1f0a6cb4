"""Run a copy of a program with Paddle's optimisations off, and fetch every tensor that has a value."""

import bisect
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from paddle import inference

from inspector.backends.paddle.format.program import BY_PRODUCTS, Op, Program, TensorType, feed_name
from inspector.errors import first_line
from inspector.workers.walks import needed

_MAX_FAILURES = 10
# They run on PIR even with optimisation off, and merge or overwrite tensors that we fetch.
_ALWAYS_ON = ("common_subexpression_elimination_pass", "constant_folding_pass", "inplace_pass")
_CAUSE = re.compile(r"^\s*(?:\(\w+\)|\w+Error:) (.+)", re.MULTILINE)


class Run:
    """One run of a program in Paddle."""

    def __init__(self, program: Program, parameters: list[Path], feeds: dict[str, np.ndarray], scratch: Path) -> None:
        self._program, self._feeds, self._scratch = program, feeds, scratch
        # Paddle reads the weights itself, so that a mistake in our own reading would show.
        self._parameters = parameters[0] if len(parameters) == 1 else _joined(parameters, scratch / "model.pdiparams")

    def compute(
        self, fetch: list[str], why_not_run: Callable[[Op], str | None]
    ) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """The tensors that could be computed, and for the others, why not."""
        wanted = self._needed(fetch)
        blocked = {op: reason for op in wanted if (reason := why_not_run(op))}
        values: dict[str, np.ndarray] = {}
        for _ in range(_MAX_FAILURES):
            ops, reasons = self._without(wanted, blocked)
            available = {*self._program.weights, *(name for op in ops for name in op.writes)}
            try:
                values = self._run(ops, [name for name in fetch if name in available])
                break
            except Exception as error:  # Paddle raises all kinds
                reasons = dict.fromkeys(fetch, _said(error)) | reasons
                if not ops:
                    break
                culprit = ops[bisect.bisect(range(1, len(ops)), False, key=lambda count: self._fails(ops[:count]))]
                blocked[culprit] = _said(error)
        return {name: self._feeds[name] for name in self._program.inputs if name in self._feeds} | values, reasons

    def _needed(self, fetch: list[str]) -> list[Op]:
        ops = self._program.ops
        return [ops[place] for place in needed([(op.reads, op.writes) for op in ops], fetch, self._feeds)]

    def _without(self, ops: list[Op], blocked: dict[Op, str]) -> tuple[list[Op], dict[str, str]]:
        """The ops that can run, and why each tensor of the others is missing."""
        kept, reasons = [], dict[str, str]()
        causes = {name: name for name in self._program.inputs}
        for op in ops:
            cause = next((causes[name] for name in op.reads if name in causes and name not in self._feeds), None)
            if cause is None and op not in blocked:
                kept.append(op)
                continue
            causes |= dict.fromkeys(op.writes, cause or op.name)
            reasons |= dict.fromkeys(op.writes, blocked.get(op, f"it needs {cause}, which Paddle did not run"))
        return kept, reasons

    def _fails(self, ops: Sequence[Op]) -> bool:
        results = [n for op in ops for slot, names in op.outputs.items() if slot not in BY_PRODUCTS for n in names]
        try:
            self._run(ops, results)
        except Exception:
            return True
        return False

    def _run(self, ops: Sequence[Op], fetch: list[str]) -> dict[str, np.ndarray]:
        if not fetch:
            return {}
        types = {name: TensorType(array.dtype.name, array.shape) for name, array in self._feeds.items()}
        file = self._scratch / f"model{self._program.suffix}"
        file.write_bytes(self._program.excerpt(ops, types, fetch))
        config = inference.Config(str(file), str(self._parameters) if self._program.weights else "")
        config.switch_ir_optim(False)
        for name in _ALWAYS_ON:
            config.delete_pass(name)
        config.disable_mkldnn()
        config.disable_gpu()
        config.disable_glog_info()
        config.set_optim_cache_dir(str(self._scratch))
        predictor = inference.create_predictor(config)
        for name, array in self._feeds.items():
            predictor.get_input_handle(feed_name(name)).copy_from_cpu(array)
        predictor.run()
        outputs = zip(fetch, predictor.get_output_names(), strict=True)
        return {name: predictor.get_output_handle(output).copy_to_cpu() for name, output in outputs}


def _joined(files: list[Path], combined: Path) -> Path:
    with combined.open("wb") as destination:
        for file in files:
            with file.open("rb") as source:
                shutil.copyfileobj(source, destination)
    return combined


def _said(error: Exception) -> str:
    """Paddle puts the stack of whoever built the op ahead of the cause."""
    causes = _CAUSE.findall(str(error))
    return f"Paddle says: {causes[-1][:400] if causes else first_line(error)}"
