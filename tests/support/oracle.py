"""Checks an export with ONNX Runtime directly, without any of the product's own comparison."""

import collections
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from inspector import Conversion


def run_onnx(model, feeds):
    """`model` is a path, or the bytes of a file."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model if isinstance(model, bytes) else str(model), options)
    return dict(zip([each.name for each in session.get_outputs()], session.run(None, feeds), strict=True))


def assert_same(got, expected, tolerance=1e-5):
    assert list(got) == list(expected)
    for name, want in expected.items():
        assert (got[name].shape, got[name].dtype) == (np.shape(want), np.asarray(want).dtype), name
        if got[name].dtype.kind == "f" and got[name].size:
            np.testing.assert_allclose(got[name], want, rtol=0, atol=tolerance * np.abs(want).max(), err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], want, err_msg=name)


@dataclass
class Exported:
    conversion: Conversion
    path: Path

    @classmethod
    def of(cls, conversion, path, **options):
        assert [step.failure for step in conversion.steps if step.failure] == []
        assert conversion.unsupported() == []
        conversion.export(path, verify=False, **options)
        onnx.checker.check_model(path, full_check=True)
        return cls(conversion, path)

    @property
    def ops(self):
        return collections.Counter(node.op_type for node in onnx.load(self.path).graph.node)

    def refusals(self, name):
        steps = [step for step in self.conversion.steps if step.name == name]
        return " | ".join(refusal.reason for step in steps for refusal in step.refusals)
