"""What the commands print."""

from collections.abc import Sequence
from typing import TextIO

import onnx_ir as ir

from inspector.compare.reports.numbers import error_text, snr_text
from inspector.compare.reports.report import Layer, Report, Unsupported
from inspector.conversion.problems import by_op, suggest_cut
from inspector.conversion.steps import Step
from inspector.graph.modules import short_line
from inspector.passes import half_precision
from inspector.passes.base import counted

_ROWS_SHOWN = 8


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Names come from the model, so they may not move the cursor or recolour the terminal."""
    print("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), file=stream)


def print_steps(steps: Sequence[Step]) -> None:
    for step in steps:
        warnings = step.refusals if step.name == half_precision.NAME else ()
        if step.previous is None or step.sites or step.skipped or step.failure or warnings:
            say(step_line(step))
        for refusal in warnings:
            say(f"    {refusal.title} stays float32: {refusal.reason}")


def step_line(step: Step) -> str:
    if step.previous is None:
        return f"{step.title:32}{counted(step.node_count, 'node'):>14}"
    if step.failure or step.skipped:
        return f"{step.name:22}{step.failure or 'skipped'}"
    return f"{step.name:22}{counted(len(step.sites), 'site'):>10}{counted(step.node_count, 'node'):>14}"


def print_unsupported(source: ir.Model | None, unsupported: Sequence[Unsupported]) -> None:
    """With a `source`, also the cut that leaves them out."""
    if not unsupported:
        return
    say(f"\nUnsupported: {counted(len(unsupported), 'node')}")
    for op, problems in by_op(unsupported).items():
        for reason in dict.fromkeys(problem.reason for problem in problems):
            nodes = [problem.node for problem in problems if problem.reason == reason]
            say(f"  {op}: {reason}\n      {', '.join(nodes)}")
    if source and (cut := suggest_cut(source, unsupported)):
        say(f"To leave them out and keep {counted(cut.kept, 'node')}, add: {cut}")


def print_outputs(report: Report) -> None:
    for cost in report.output_costs:
        say(f"{cost.output}: {cost.describe()}")


def print_costs(report: Report) -> None:
    """In reduced precision every layer is somewhat off, so the order matters as much as the verdict."""
    print_outputs(report)
    if ranked := [each for each in report.layer_costs if each.output_snr is not None][:_ROWS_SHOWN]:
        say(
            "The layers that cost most: what the output keeps if only that one is rounded, and what its own result does"
        )
    for each in ranked:
        say(f"  {snr_text(each.output_snr):>9} {snr_text(each.own_snr):>9}  {each.source} ({each.held_as})")


def print_report(report: Report) -> None:
    def describe(layer: Layer) -> str:
        errors = f"local error {error_text(layer.local_error)}, tolerance {error_text(layer.tolerance, 0)}"
        is_named = layer.status == "fault" and len(report.samples) > 1 and layer.sample != report.samples[0]
        sample = f", on {layer.sample}" if is_named else ""
        pair = f"{layer.source} -> {layer.converted or '(missing)'}{' (unsure pair)' if layer.is_unsure else ''}"
        return f"  {layer.status:9} {pair}: {f'[{layer.cause}] ' if layer.cause else ''}{layer.note or errors}{sample}"

    print_costs(report)
    for layer in report.faults:
        say(describe(layer) + (f"\n            at {short_line(layer.source_line)}" if layer.source_line else ""))
        for side, nodes in (("source", layer.source_nodes), ("converted", layer.converted_nodes)):
            for number, line in enumerate((nodes or "").splitlines()):
                say(f"{'':12}{'' if number else side:10}{line}")
    unchecked = [layer for layer in report.layers if layer.status == "unchecked"]
    weak_outputs = [layer for layer in report.layers if layer.is_output and layer.note and layer.status == "ok"]
    for layer in unchecked[:_ROWS_SHOWN] + weak_outputs:
        say(describe(layer))
    if len(unchecked) > _ROWS_SHOWN:
        say(f"  and {len(unchecked) - _ROWS_SHOWN} more unchecked, which --report lists")
    for note in report.notes:
        say(f"{note}.")
    errors = [
        layer.local_error
        for layer in report.layers
        if layer.local_error is not None and (layer.status == "fault" or not layer.note)
    ]
    worst = f" Largest local error {error_text(max(errors))}." if errors else ""
    say(f"{report.summary()}. Reference: {report.reference}, on {report.feed}.{worst}")
