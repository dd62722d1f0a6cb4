"""Our own conversion of the source, which says what another tool's should hold."""

from collections.abc import Iterator

import onnx_ir as ir

from inspector.backends.base import ModelFile
from inspector.passes import fold_constants, prune, simplify
from inspector.passes.base import run_pass
from inspector.passes.recipe import RECOGNISING, recipe_for
from inspector.progress import Progress


def recognised(model: ir.Model, progress: Progress) -> ir.Model:
    """With its norms, activations and attention as one op each, and with no weight changed."""
    for each in (prune.PASS, *(fold_constants.PASS, simplify.PASS) * 2, *RECOGNISING):
        model = run_pass(each, model, (), progress).model
    return model


class OurStages:
    """Each pass runs once, when its result is first asked for."""

    def __init__(self, source: ModelFile) -> None:
        recipe = recipe_for(source.backend.lowering)
        self._lowering = source.backend.lowering
        self._passes, self._models = recipe.opening + recipe.repeated, {0: source.model}
        self._recognised: ir.Model | None = None

    def before(self, name: str, progress: Progress) -> ir.Model:
        return self._after([each.name for each in self._passes].index(name), progress)

    def lowered(self, progress: Progress) -> ir.Model:
        """In ONNX's ops, with nothing fused."""
        return self._after(self._passes.index(self._lowering[-1]) + 1, progress)

    def recognised(self, progress: Progress) -> ir.Model:
        """Before a fold can move a scale into weights."""
        if self._recognised is None:
            self._recognised = recognised(self.before("fuse-bias", progress), progress)
        return self._recognised

    def unfolded_and_folded(self, progress: Progress) -> list[ir.Model]:
        first = self.before("fold-batch-norm", progress)
        return list(dict.fromkeys([first, self._after(len(self._passes), progress), self.lowered(progress)]))

    def each(self, progress: Progress) -> Iterator[ir.Model]:
        """The other tool may have fused as much as we do, or less."""
        return (self._after(count, progress) for count in range(len(self._passes) + 1))

    def _after(self, count: int, progress: Progress) -> ir.Model:
        if count not in self._models:
            outcome = run_pass(self._passes[count - 1], self._after(count - 1, progress), (), progress)
            self._models[count] = outcome.model
        return self._models[count]
