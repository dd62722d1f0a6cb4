"""What a sample could not have shown to be wrong."""

import numpy as np
import onnx_ir as ir

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.reference import Reference
from inspector.compare.samples.values import masks_for
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.graph.data_flow import data_dependent
from inspector.graph.kinds import Kind, kind_of
from inspector.graph.nodes import input_of, name_of
from inspector.workers.measure import SMALLEST_SCALE, Difference


def is_blank(array: np.ndarray | None) -> bool:
    """Whether it is empty, or holds nothing but zeros, NaN and Inf."""
    return array is not None and array.dtype.kind in "fiub" and not np.any((array != 0) & np.isfinite(array))


def unshown_layers(trial: Trial, pairing: Pairing, found: dict[Pair, Difference]) -> dict[Pair, tuple[str, str]]:
    """For each, the source tensor that is blank, and how. Masks and empty lists of boxes are blank all the time, so
    zeros count only against a weighted layer, or if the whole sample is zeros."""
    reference = trial.reference
    floats = {name: each.tensor for name, each in pairing.inputs.items() if reference.dtypes[each.tensor].kind == "f"}
    blank = {name: tensor for name, tensor in floats.items() if is_blank(reference.load(tensor))}
    is_all_blank = len(blank) == len(pairing.inputs)
    for pair, own in found.items():
        if reference.dtypes[pair.source].kind == "f" and own.weakness and own.scale < SMALLEST_SCALE:
            blank[pair.converted] = pair.source
    unshown = {}
    for pair, own in found.items():
        above = sorted(pair.layer.above)
        if own.proves_nothing and pair.layer.weighted:
            unshown[pair] = pair.source, "its result is all NaN"
        elif (
            above
            and all(name in blank for name in above)
            and (pair.layer.weighted or (is_all_blank and above[0] in floats))
        ):
            unshown[pair] = blank[above[0]], "its input is all zeros, empty or all NaN"
        elif pair.layer.weighted and pair.converted in blank:
            unshown[pair] = pair.source, "its result is all zeros or empty"
    return unshown


def doubts_about_the_sample(trial: Trial, unshown: dict[Pair, tuple[str, str]]) -> list[Doubt]:
    doubts = [
        Doubt(
            Reason.BLIND,
            f"No sample could show a fault in {pair.source}, since {why}. Feed other inputs",
            tensor,
            pair.source,
        )
        for pair, (tensor, why) in unshown.items()
    ]
    source = trial.reference.source
    for node in (node for node in source.graph if Kind.BRANCH in kind_of(node)):
        condition = input_of(node)
        if condition in source.varying and (taken := trial.reference.load(name_of(condition))) is not None:
            text = f"No sample takes the {'else' if taken.any() else 'then'} branch of {node.name}. Feed one that does"
            doubts.append(Doubt(Reason.BRANCH, text, condition.name))
    return doubts


def has_full_masks(reference: Reference) -> bool:
    """Whether it has masks among its inputs, and they hide nothing. A conversion that ignores them then agrees."""
    full = masks_for(reference.source.graph, reference.shapes, is_padded=False)
    return bool(full) and all(np.array_equal(np.asarray(reference.load(name)), mask) for name, mask in full.items())


def may_lack_a_condition(trial: Trial) -> bool:
    """The source tests its data and finds one answer throughout, and the conversion tests nothing."""
    if any(value.dtype == ir.DataType.BOOL for value in data_dependent(trial.subject.model)):
        return False
    reference = trial.reference
    tests = (reference.load(name) for name, dtype in reference.dtypes.items() if dtype.kind == "b")
    return any(each is not None and each.all() == each.any() for each in tests)
