"""A misspelt op would silently have no kind."""

import onnx_ir as ir
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from inspector.backends import all_backends
from inspector.backends.onnx.kinds import CONTRIB_KINDS, KINDS
from inspector.graph.kinds import Kind, kind_of


@pytest.mark.parametrize(("domain", "table"), [("", KINDS), ("com.microsoft", CONTRIB_KINDS)])
def test_onnx_runtime_has_every_op_that_is_declared_for_it(domain, table):
    known = {schema.name for schema in get_all_operator_schema() if schema.domain == domain}
    assert set(" ".join(table.values()).split()) - known == set()


@pytest.mark.parametrize("backend", [each for each in all_backends() if each.dialect], ids=lambda each: each.title)
def test_every_dialect_knows_its_convolutions_and_activations(backend):
    ops = set(backend.dialect.rules or " ".join(backend.dialect.kinds.values()).split())
    kinds = {kind for op in ops for kind in kind_of(ir.Node(backend.dialect.domain, op, []))}
    assert {Kind.CONVOLUTION, Kind.ACTIVATION, Kind.POOL} <= kinds
