"""How far a right layer can be from the reference."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.reference import Reference
from inspector.compare.ties import equal_scores, maker_of, swapped_neighbours
from inspector.compare.trial import Trial
from inspector.graph.formats import allowance_of
from inspector.graph.functions import nodes_run_by
from inspector.graph.kinds import KEEPS_VALUES, WEIGHTED, Kind, kind_of
from inspector.graph.nodes import dependencies, input_of, name_of
from inspector.lowering import rule_for
from inspector.workers.measure import SMALLEST_SCALE, Difference

ULP = float(np.finfo(np.float32).eps)
FLOAT32 = 32 * ULP
"""For plain arithmetic. Right layers are at a few units in the last place."""
_BY_TYPE = {"float16": 5e-3, "float32": FLOAT32, "float64": 1e-6, "complex64": 1e-4, "complex128": 1e-6}
BY_PRECISION = {"float16": 5e-3, "bfloat16": 0.04, "int8": 0.05}
"""For a layer whose activations are rounded too. Eight bits step by 0.4% of the range, and a layer sums many steps."""
_MANY_TERMS, _MANY_STEPS = WEIGHTED | Kind.SOFTMAX | Kind.NORM, Kind.BLOCK | Kind.CONTROL
_GROWS_WITH_SIZE = Kind.RESAMPLING | Kind.REDUCTION | Kind.POOL | Kind.NORM | Kind.SOFTMAX
_ROUNDS_TO_A_GRID = Kind.QUANTISER | Kind.STEP
"""From floats to floats."""
_TRUSTED_IN_INTEGERS, _TRUSTED_SHARE_IN_FLOATS = 0.02, 0.1
WEIGHTS_MARGIN = 3


class Tolerance(NamedTuple):
    """The largest error that passes, and why, if it is wider than usual."""

    value: float
    remark: str | None = None
    excuse: str | None = None
    """Why a larger error shows neither that the layer is wrong nor that it is right."""


class Response(NamedTuple):
    """How far a layer's result moves when its inputs, or its weights, move by as much as rounding moves them."""

    to_inputs: float = 0.0
    to_weights: float = 0.0
    in_the_source: float = 0.0
    """The same for the reference, and the tensors that the source computes on the way to it."""


_NONE = Response()


def least_tolerance(trial: Trial, dtype: str = "float32") -> float:
    """What holds for every floating-point layer of a subject."""
    subject = trial.subject
    rounding = BY_PRECISION.get(subject.precision or "", 0)
    return trial.override or max(_BY_TYPE[dtype], subject.runner.tolerance, rounding)


def trusted_rounding(pair: Pair) -> float:
    """A layer with rounded weights that is further off than this has the effect of rounding measured.

    Floats are simply rounded, so that effect is all. A quantiser may move its integers further on purpose.
    """
    rounding, allowance = pair.layer.rounding, pair.layer.allowance
    is_float = rounding is not None and "float" in rounding.name
    return min(
        allowance, _TRUSTED_SHARE_IN_FLOATS * rounding.tolerance if rounding and is_float else _TRUSTED_IN_INTEGERS
    )


def tolerance_of(
    trial: Trial, pair: Pair, pairing: Pairing, found: Difference, response: Response = _NONE
) -> Tolerance:
    """The one place where a layer's tolerance is set."""
    dtype = trial.reference.dtypes[pair.source]
    if dtype.kind not in "fc":
        return Tolerance(0.0, excuse=equal_scores(trial.reference, pair) if found.share_differing else None)
    nodes, kinds = trial.reference.source.layer_ending_at(pair.source, pairing.sources), pair.layer.kinds
    inside = [each for node in nodes for each in nodes_run_by(trial.reference.source.file.model, node)]
    for node in inside:
        kinds |= kind_of(node)
    # A layer that widens its result at the end has still worked in the narrower type.
    computed = (value for node in nodes if not kind_of(node) & KEEPS_VALUES for value in node.outputs)
    is_half = any(trial.reference.dtypes.get(name_of(value)) == "float16" for value in computed)
    usual = least_tolerance(trial, "float16" if is_half else dtype.name)
    if not trial.override:
        ulps = 256 if kinds & _MANY_STEPS else 64 if kinds & _MANY_TERMS else 32
        usual = max(usual, ULP * (ulps + sum(_ulps_by_size(trial.reference, node) for node in nodes)))
    options = [Tolerance(usual)]
    if (rounding := pair.layer.rounding) and (allowance := pair.layer.allowance) and not trial.override:
        options.append(Tolerance(trusted_rounding(pair) if response.to_weights and rounding.steps else allowance))
        remark = (
            f"Rounding its weights to {rounding.name} moves it by {response.to_weights:.1e}, which sets the tolerance"
        )
        options.append(Tolerance(WEIGHTS_MARGIN * response.to_weights, remark))
    if declared := max((rule.tolerance or 0 for node in inside if (rule := rule_for(node))), default=0):
        options.append(Tolerance(declared, f"Its op declares a tolerance of {declared:g}"))
    if rounded := max(map(allowance_of, inside), default=0):
        options.append(Tolerance(rounded, "The source's own kernel rounds its input to 8 bits"))
    if found.exceeds(usual) and usual >= _BY_TYPE[dtype.name] / 8:  # not for a user who asks for exactness
        if Kind.NEAR_ONE in kinds and found.max_abs and found.error:
            noise = 4 * float(np.finfo(dtype).eps)
            remark = f"The result is so small that rounding, up to {noise:.0e}, sets the tolerance"
            options.append(Tolerance(noise / max(found.scale, SMALLEST_SCALE), remark))
        maker = maker_of(trial.reference, pair)
        if maker is not None and _ROUNDS_TO_A_GRID in kind_of(maker):
            options.append(_in_steps(trial, pair, pairing, maker, found, usual))
        elif Kind.RANKING in kind_of(maker):  # a nudge would reorder it, and so excuse anything
            return Tolerance(usual, excuse=None if found.finding else equal_scores(trial.reference, pair))
        elif (
            Kind.STEP in kinds
            and (both := _both(trial, pair, pairing, found))
            and (excuse := swapped_neighbours(*both, usual * found.scale))
        ):
            return Tolerance(usual, excuse=excuse)
        elif not any(_ROUNDS_TO_A_GRID in kind_of(node) for node in nodes):  # there, any nudge is worth a step
            remark = "It magnifies the rounding of its inputs, and that sets the tolerance"
            options.append(Tolerance(response.to_inputs, remark))
            remark = "Its terms cancel in the source, whose own rounding sets the tolerance"
            options.append(Tolerance(response.in_the_source, remark))
    return max(options, key=lambda each: each.value)


def _in_steps(
    trial: Trial, pair: Pair, pairing: Pairing, quantiser: ir.Node, found: Difference, usual: float
) -> Tolerance:
    """An element may be a step off where the input lies midway between the two results, and nowhere else.

    A wrong range or number of bits is often less than a step off too, so the size of the error cannot tell.
    """
    reference, given = trial.reference, name_of(input_of(quantiser))
    is_alike = given in reference.files and reference.shapes[given] == reference.shapes[pair.source]
    if not is_alike or not (both := _both(trial, pair, pairing, found)):
        return Tolerance(usual)
    (expected, actual), slack = both, usual * found.scale
    x = reference.stored(replace(pair.origin, tensor=given)).load()
    differs = np.abs(actual - expected) > slack
    if not (np.abs((actual[differs] + expected[differs]) / 2 - x[differs]) <= slack).all():
        return Tolerance(usual)
    remark = f"{np.count_nonzero(differs):,} of {x.size:,} elements lie midway between two steps, and go the other way"
    return Tolerance(found.error or 0, remark) if differs.any() else Tolerance(usual)


def _both(trial: Trial, pair: Pair, pairing: Pairing, found: Difference) -> tuple[np.ndarray, np.ndarray] | None:
    """The reference and the layer's own result, at the cost of a run."""
    if found.finding:
        return None
    cuts = pairing.cuts if trial.subject.runner.can_be_fed else pairing.given
    actual = trial.arrays(trial.feeds(cuts, [pair.converted]), [pair.converted]).get(pair.converted)
    expected = trial.reference.stored(pair.origin).load()
    return None if actual is None or actual.size != expected.size else (expected, actual.reshape(expected.shape))


def _ulps_by_size(reference: Reference, node: ir.Node) -> float:
    """A long sum gathers rounding as the root of its length, and a resize works out its places in float32."""
    kind = kind_of(node)
    if any(Kind.RESAMPLING in kind_of(each) for each in nodes_run_by(reference.source.file.model, node)[1:]):
        return 2 * max(
            (size for each in dependencies(node) for size in reference.shapes.get(name_of(each), ())), default=0
        )
    if not kind & _GROWS_WITH_SIZE or Kind.STORED_STATISTICS in kind:
        return 0
    given = next((reference.shapes[name] for name in map(name_of, dependencies(node)) if name in reference.shapes), ())
    if Kind.RESAMPLING in kind:
        return 2 * max(given, default=0)
    size, results = math.prod(given), math.prod(reference.shapes.get(name_of(node.outputs[0]), ()))
    if results < size:
        return math.sqrt(size / max(results, 1))
    return math.sqrt(max(*given, math.prod(given[2:]), 0) if given else 0)
