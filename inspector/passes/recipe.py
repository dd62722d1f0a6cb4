"""The order of the passes."""

from dataclasses import dataclass

from inspector.errors import InspectorError
from inspector.passes import (
    fold_batch_norm,
    fold_constants,
    fuse_attention,
    fuse_bias,
    fuse_padding,
    recognise_activation,
    recognise_batch_norm,
    recognise_norm,
    recognise_recurrent,
    recognise_rotary,
    simplify,
    transposes,
)
from inspector.passes.base import Pass

MAX_ROUNDS = 12


@dataclass(frozen=True)
class Recipe:
    """The passes that a target runs, in order."""

    opening: tuple[Pass, ...]
    repeated: tuple[Pass, ...]
    """Run in order, and then again for as long as they find sites."""
    installed: tuple[Pass, ...] = ()
    """The user's own."""
    closing: tuple[Pass, ...] = ()
    """The target's own."""
    optional: tuple[Pass, ...] = ()
    """Applied only on request. They are offered at the end, but for those that have a place in `closing`."""

    @property
    def passes(self) -> tuple[Pass, ...]:
        last = tuple(each for each in self.optional if each not in self.closing)
        return self.opening + self.repeated + self.installed + self.closing + last

    def named(self, name: str) -> Pass:
        for each in self.passes:
            if each.name == name:
                return each
        raise InspectorError(f"There is no pass named {name}. The passes: {', '.join(p.name for p in self.passes)}.")


RECOGNISING = (recognise_norm.PASS, recognise_activation.PASS, recognise_rotary.PASS, fuse_attention.PASS)
_REPEATED = (
    fold_constants.PASS,
    transposes.PASS,
    fuse_bias.PASS,
    fold_batch_norm.PASS,
    fuse_padding.PASS,
    simplify.PASS,
    *RECOGNISING,
)


def recipe_for(lowering: tuple[Pass, ...]) -> Recipe:
    """The passes that all targets share, after those that turn the source's ops into ONNX's."""
    return Recipe((*lowering, recognise_recurrent.PASS, recognise_batch_norm.PASS), _REPEATED)
