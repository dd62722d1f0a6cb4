"""What each command of the terminal does and prints."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

from inspector.backends import target_named
from inspector.backends.onnx.target import TARGET as ONNX
from inspector.backends.onnx.target.opsets import check_opset
from inspector.compare.reports.files import check_report_path
from inspector.compare.reports.report import Layer, Report, Verdict, error_text
from inspector.conversion.conversion import Conversion, check_export
from inspector.conversion.problems import Unsupported, by_op, suggest_cut
from inspector.conversion.steps import Step
from inspector.errors import InspectorError, SourceNeeded
from inspector.files import PROJECT_SUFFIX, is_project, refuse_to_overwrite
from inspector.graph.nodes import all_nodes, dims, shape_text, type_text
from inspector.graph.shapes import shape_problem
from inspector.passes import half_precision
from inspector.passes.base import counted
from inspector.progress import Progress

_ROWS_SHOWN = 8


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Names come from the model, so they may not move the cursor or recolour the terminal."""
    print("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text), file=stream)


def _opening(arguments: Namespace) -> dict[str, Any]:
    return {
        "inputs": dict(arguments.input),
        "outputs": arguments.output,
        "signature": arguments.signature,
        "weights": arguments.weights,
        "feed": arguments.feed,
    }


def _open(arguments: Namespace) -> Conversion:
    if is_project(arguments.model):
        return _open_project(arguments)
    if arguments.source is not None:
        raise InspectorError(f"--source is for a project, and {arguments.model} is not a {PROJECT_SUFFIX} file.")
    return Conversion(arguments.model, **_opening(arguments), target=arguments.target or "onnx", fp16=arguments.fp16)


def _open_project(arguments: Namespace) -> Conversion:
    from inspector.conversion.project import open_project  # a model starts sooner without it

    if arguments.input or arguments.output or arguments.signature:
        raise InspectorError(f"{arguments.model} has its own inputs, outputs and signature.")
    try:
        conversion = open_project(
            arguments.model, source=arguments.source, weights=arguments.weights, feed=arguments.feed
        )
    except SourceNeeded as error:
        raise InspectorError(f"{error} Name the file to use with --source.") from error
    target = arguments.target or conversion.target.name
    fp16 = arguments.fp16 or (conversion.fp16 and target_named(target).half_precision is not None)
    if (target, fp16) != (conversion.target.name, conversion.fp16):
        conversion.set_target(target, fp16=fp16)
    return conversion


def _protect(conversion: Conversion, reports: Sequence[Path]) -> None:
    """A Paddle program is a .json file too."""
    for path in reports:
        refuse_to_overwrite(path, conversion.read_files)


def convert(arguments: Namespace) -> int:
    for path in arguments.report:
        check_report_path(path)
    if arguments.opset is not None:
        check_opset(arguments.opset)
    conversion, verify = _open(arguments), not arguments.no_verify
    _protect(conversion, arguments.report)
    check_export(conversion.target, arguments.opset, arguments.keep_unsupported)
    conversion.tolerance = arguments.tolerance or conversion.tolerance
    if verify:  # they load while the passes run
        conversion.source.runnable.engine.start()
        conversion.target.engine.start()
    goes_on = any((arguments.finish, arguments.skip, arguments.until, arguments.target, arguments.fp16))
    if goes_on or not is_project(arguments.model):
        conversion.run_all(skip=arguments.skip, until=arguments.until)
    _print_steps(conversion.steps)
    if not (goes_on or conversion.is_through):
        say(f"The project stops before {conversion.next_pass}. --finish runs the rest of its passes.")
    unsupported = conversion.unsupported_in_source(conversion.current)
    if unsupported and not arguments.keep_unsupported:
        report = conversion.compare() if verify else conversion.unchecked_report(conversion.current)
        verdict: Verdict = "mismatch" if report.faults else "incomplete"
        report = replace(report, verdict=verdict, unsupported=tuple(unsupported))
        advice = " With --keep-unsupported it would be, for a runtime with custom ops."
        outcome = f"{arguments.out} was not written.{advice if conversion.target is ONNX else ''}"
    else:
        options = {"opset": arguments.opset, "keep_unsupported": arguments.keep_unsupported}
        report = conversion.export(arguments.out, verify=verify, **options)
        opset = arguments.opset or conversion.current.model.opset_imports.get("")
        kind = f"opset {opset}" if conversion.target is ONNX else conversion.target.title
        outcome = f"Wrote {arguments.out} ({kind}){'.' if verify else ', unchecked.'}"
    for path in arguments.report:
        report.save(path)
    _print_unsupported(conversion, unsupported)
    say(f"\n{outcome}")
    if verify:
        if conversion.fp16:
            _print_noisiest(report)
        _print_report(report)
        return int(report.verdict != "match")
    for note in report.notes[1:]:
        say(f"{note}.")
    return int(bool(unsupported))


def compare(arguments: Namespace) -> int:
    from inspector.conversion.comparison import Comparison  # `convert` starts sooner without it

    for path in arguments.report:
        check_report_path(path)
    comparison = Comparison(arguments.model, arguments.converted, **_opening(arguments), tolerance=arguments.tolerance)
    _protect(comparison, arguments.report)
    report = comparison.compare()
    for path in arguments.report:
        report.save(path)
    if arguments.repair is not None:
        fixes = counted(len(comparison.repair().sites), "repair")
        say(f"Wrote {arguments.repair} with {fixes}. {comparison.export(arguments.repair).summary()}.\n\nAs given:")
    _print_noisiest(report)
    _print_report(report)
    return int(report.verdict != "match")


def info(arguments: Namespace) -> int:
    from inspector.conversion.summary import summarise
    from inspector.passes.memory_blocks import size_text  # `convert` starts sooner without them

    conversion = _open(arguments)
    unsupported, graph = conversion.survey(), conversion.source.model.graph
    nodes = list(all_nodes(graph))
    summary = summarise(
        conversion.source.model, conversion.source.framework, conversion.feed.input_shapes(graph), Progress()
    )
    sizes = f"{counted(len(nodes), 'node')}, {counted(summary.parameters, 'parameter')} in {size_text(summary.size)}"
    say(f"{conversion.source.path.name}: {conversion.source.framework}, {sizes}")
    say(f"MACs: {summary.macs_text}{f', with {summary.assumed_text}' if summary.assumed else ''}")
    if conversion.source.missing_weights:
        say(f"It can only be looked at: {conversion.source.missing_weights}.")
    for remark in conversion.source.remarks:
        say(f"{remark}.")
    if len(conversion.source.signatures) > 1:
        say(f"Signature {conversion.source.signature}, of {', '.join(conversion.source.signatures)}")
    for heading, values in (("Inputs", graph.inputs), ("Outputs", graph.outputs)):
        say(f"\n{heading}")
        for value in values:
            say(f"  {value.name}  {type_text(value)}  {shape_text(dims(value))}")
    say("\nOps")
    for op, count in summary.ops.most_common():
        say(f"  {count:5}  {op}")
    _print_unsupported(conversion, unsupported)
    invalid = [f"  {node.name} ({node.op_type}): {shape_problem(node)}" for node in nodes if shape_problem(node)]
    if invalid or not unsupported:
        say("\n".join(["\nInvalid nodes", *invalid]) if invalid else "\nNo problems.")
    return 0


def passes(arguments: Namespace) -> int:
    conversion = _open(arguments)
    conversion.require_weights()
    while conversion.next_pass:
        conversion.apply()
    for step in conversion.steps:
        say(_step_line(step))
        for site in step.sites:
            say(f"    {site.title}: {site.explanation}")
        for refusal in step.refusals:
            say(f"    refused {refusal.title}: {refusal.reason}")
    return 0


def _print_steps(steps: Sequence[Step]) -> None:
    for step in steps:
        warnings = step.refusals if step.name == half_precision.NAME else ()
        if step.previous is None or step.sites or step.skipped or step.failure or warnings:
            say(_step_line(step))
        for refusal in warnings:
            say(f"    {refusal.title} stays float32: {refusal.reason}")


def _step_line(step: Step) -> str:
    if step.previous is None:
        return f"{step.title:32}{counted(step.node_count, 'node'):>14}"
    if step.failure or step.skipped:
        return f"{step.name:22}{step.failure or 'skipped'}"
    return f"{step.name:22}{counted(len(step.sites), 'site'):>10}{counted(step.node_count, 'node'):>14}"


def _print_unsupported(conversion: Conversion, unsupported: Sequence[Unsupported]) -> None:
    if not unsupported:
        return
    say(f"\nUnsupported: {counted(len(unsupported), 'node')}")
    for op, problems in by_op(unsupported).items():
        for reason in dict.fromkeys(problem.reason for problem in problems):
            nodes = [problem.node for problem in problems if problem.reason == reason]
            say(f"  {op}: {reason}\n      {', '.join(nodes)}")
    if cut := suggest_cut(conversion.source.model, unsupported):
        say(f"To leave them out and keep {counted(cut.kept, 'node')}, add: {cut}")


def _print_noisiest(report: Report) -> None:
    """In reduced precision every layer is somewhat off, so the order matters more than the verdict."""
    noisy = sorted((layer.snr, layer.source) for layer in report.layers if layer.snr is not None)
    if noisy and any((layer.tolerance or 0) >= 5e-3 for layer in report.layers if not layer.note):
        say("Lowest signal-to-noise ratios:")
        for snr, source in noisy[:_ROWS_SHOWN]:
            say(f"  {snr:5.1f} dB  {source}")


def _print_report(report: Report) -> None:
    def describe(layer: Layer) -> str:
        errors = f"local error {error_text(layer.local_error)}, tolerance {error_text(layer.tolerance, 0)}"
        pair = f"{layer.source} -> {layer.converted or '(missing)'}{' (unsure pair)' if layer.is_unsure else ''}"
        return f"  {layer.status:9} {pair}: {f'[{layer.cause}] ' if layer.cause else ''}{layer.note or errors}"

    for layer in report.faults:
        say(describe(layer))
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
