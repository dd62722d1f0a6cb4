"""The float twin shows that a layer is right. The runtime's integer kernel for it may still be wrong.

So where an output is poor, the twin's layers are fed the real model's own tensors, and must then give its results.
"""

from collections.abc import Iterator

import numpy as np

from inspector.compare.pairing.pairs import Pair, Pairing
from inspector.compare.trial import Trial
from inspector.compare.verdict import Doubt, Reason
from inspector.files import ScratchFolder, reporting_a_full_disk
from inspector.graph.formats import Format, format_of
from inspector.workers.expectations import Expectation
from inspector.workers.measure import Difference
from inspector.workers.tensor_files import Stored

_POOR_OUTPUT = 35
_WRONG_KERNEL = 20
"""Both in dB."""
_STEPS = 4
_AT_ONCE = 32


def wrong_kernels(trial: Trial, pairing: Pairing, whole: dict[Pair, Difference]) -> Iterator[Doubt]:
    """`whole` has the real model's differences from the reference."""
    subject = trial.subject
    is_poor = any(pair.is_output and each.snr is not None and each.snr < _POOR_OUTPUT for pair, each in whole.items())
    if subject.real is None or subject.reduced_to != "int8" or not is_poor:
        return
    scratch, pairs = ScratchFolder(), [pair for pair in whole if pair.node is not None]
    real = _real_tensors(trial, pairing, pairs, scratch)
    # A tensor inside a layer may be rounded too, and the twin cannot follow that.
    pairs = [pair for pair in pairs if pair.layer.formatted <= {pair.converted, *pair.layer.above}]
    pairs = [pair for pair in pairs if real.keys() >= {pair.converted, *pair.layer.above}]
    expected = [
        Expectation(
            pair.converted, real[pair.converted], bounds=(pair.held and pair.held.range) or (), may_squeeze=True
        )
        for pair in pairs
    ]
    names = [each.name for each in expected]
    feeds = {name: real.get(name, each) for name, each in trial.feeds(pairing.cuts, names).items()}
    found = trial.run(feeds, names, subject.as_rounded, expectations=expected).differences if pairs else []
    for pair, own in zip(pairs, found, strict=True):
        step = 0 if pair.held is None or pair.held.scale is None else float(pair.held.scale.max())
        if own and own.snr is not None and own.snr < _WRONG_KERNEL and (own.max_abs or 0) > _STEPS * step:
            text = (
                f"{pair.converted} is right in float, but {subject.real.worker.title} computes it otherwise in "
                f"integers, and keeps {own.snr:.0f} dB. Its scales may disagree, or this processor's kernel is wrong"
            )
            yield Doubt(Reason.RUNTIME, text, pair.source)


def _real_tensors(trial: Trial, pairing: Pairing, pairs: list[Pair], scratch: ScratchFolder) -> dict[str, Stored]:
    """In floats, and as their readers get them."""
    stored: dict[str, Stored] = {}

    def store(name: str, array: np.ndarray, held: Format | None) -> None:
        stored[name] = Stored(scratch.path / f"{len(stored)}.npy")
        with reporting_a_full_disk():
            np.save(stored[name].file, held.rounded(array).astype(array.dtype) if held and held.range else array)

    for name, each in trial.feeds(pairing.given).items():
        store(name, each.load(), format_of(trial.tensors[name]))
    for start in range(0, len(pairs), _AT_ONCE):
        for pair, array in trial.accumulated_arrays(pairing, pairs[start : start + _AT_ONCE]).items():
            if pair.converted not in stored:
                store(pair.converted, array, pair.held)
    return stored
