"""The decorators that register a TensorFlow rule."""

from inspector.lowering.registry import Domain
from inspector.lowering.tensorflow.types import DOMAIN

_domain = Domain(DOMAIN)
rule = _domain.rule
one_to_one = _domain.one_to_one
