"""A copy for each output that is also read, for a runtime that would change it on the way to its readers."""

from collections.abc import Callable
from functools import partial

import onnx_ir as ir

from inspector.graph.builder import Builder
from inspector.graph.editor import Editor, Scope
from inspector.graph.origins import origin_of, set_origin
from inspector.passes.base import Findings, Match

Copy = Callable[[Builder, ir.Value], ir.Value]


def find_read_outputs(
    scope: Scope, danger: str, copy: Copy, when: Callable[[ir.Value], bool] = lambda value: True
) -> Findings:
    for index, value in enumerate(scope.model.graph.outputs):
        if value.uses() and (producer := value.producer()) is not None and when(value):
            explanation = f"The output {value.name} is also read, so {danger}. It gets a copy."
            yield Match([producer], explanation, partial(_copy_output, index, copy))


def _copy_output(index: int, copy: Copy, editor: Editor) -> None:
    outputs = editor.model.graph.outputs
    value = outputs[index]
    producer = value.producer()
    assert producer is not None
    result = copy(Builder(editor, producer), value)  # the editor sorts it behind its input
    set_origin(result, origin_of(value))
    editor.hand_over_name(value, result)
    outputs[index] = result
