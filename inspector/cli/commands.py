"""What each command of the terminal does."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

from inspector.backends import DEFAULT_TARGET, target_named
from inspector.backends.base import Choice
from inspector.cli.printing import print_outputs, print_report, print_steps, print_unsupported, say, step_line
from inspector.compare.reports.files import check_report_path
from inspector.compare.samples.feed import Feed
from inspector.compare.samples.preprocessing import PRESETS, ImageSettings
from inspector.conversion.destinations import check_destination
from inspector.conversion.exports import check_options, export_model, foreseen_problems, not_checked
from inspector.conversion.problems import unsupported_in_source
from inspector.conversion.work import Request, Settings, Work
from inspector.errors import InspectorError, ModelNeeded
from inspector.files import PROJECT_SUFFIX, check_file, is_project
from inspector.graph.nodes import all_nodes, dims, shape_text, type_text
from inspector.graph.shapes import shape_problem
from inspector.passes.base import counted
from inspector.progress import Progress

_MOST_REPAIRS = 4


def _open(arguments: Namespace, learns_shapes: bool = False) -> Work:
    for path in arguments.report:
        check_report_path(path)
    if is_project(arguments.model):
        work = _replay(arguments)
    elif arguments.source is not None:
        raise InspectorError(f"--source is for a project, and {arguments.model} is not a {PROJECT_SUFFIX} file.")
    else:
        choice, settings = (
            Choice(arguments.model, arguments.weights, arguments.signature),
            Settings(Feed.of(arguments.feed).with_image(_image_settings(arguments, ImageSettings()))),
        )
        aims = arguments.target or DEFAULT_TARGET, arguments.fp16, arguments.converted
        work = Work(
            Request(choice, dict(arguments.input), arguments.output, settings, *aims), Progress(), learns_shapes
        )
    work.settings = Settings(work.settings.feed, arguments.tolerance or work.settings.tolerance)
    return work


def _image_settings(arguments: Namespace, saved: ImageSettings) -> ImageSettings | None:
    """Each flag that is given changes its own part."""
    if (arguments.preprocess, arguments.mean, arguments.std, arguments.bgr) == (None, None, None, False):
        return None
    presets = {name.lower(): each for name, each in PRESETS.items()}
    base = presets.get(arguments.preprocess, saved).in_order(arguments.bgr or saved.is_bgr)
    mean, std = (
        own if given is None else given for given, own in ((arguments.mean, base.mean), (arguments.std, base.std))
    )
    return ImageSettings(mean, std, base.is_bgr)


def _check_destinations(work: Work, out: Path | None, reports: list[Path]) -> None:
    """Before the work, so that a slip costs none of it."""
    if out is not None:
        check_destination(out, work.target, work.read_files)
    for path in reports:
        is_in_new_folder = (
            out and not work.target.suffix and not out.exists() and path.parent.resolve() == out.resolve()
        )
        if not is_in_new_folder:
            check_file(path, work.read_files)  # a model may be a .json file too


def _replay(arguments: Namespace) -> Work:
    from inspector.conversion.project import Moved, replay  # a model starts sooner without it

    if arguments.input or arguments.output or arguments.signature:
        raise InspectorError(f"{arguments.model} has its own inputs, outputs and signature.")
    try:
        moved = Moved(arguments.source, arguments.weights, arguments.converted)
        work = replay(arguments.model, moved, arguments.feed, Progress())
    except ModelNeeded as error:
        how = "with --source" if error.role == "source" else "after the project, in `inspector compare`"
        raise InspectorError(f"{error} Name the file to use {how}.") from error
    if arguments.command == "compare" and work.theirs is None:
        raise InspectorError(f"Cannot open {arguments.model}: it is a project, and a model is needed here.")
    if image := _image_settings(arguments, work.settings.feed.image):
        work.set_feed(work.settings.feed.with_image(image), Progress())
    target = arguments.target or work.target.name
    fp16 = arguments.fp16 or (work.fp16 and target_named(target).half_precision is not None)
    if (target, fp16) != (work.target.name, work.fp16):
        work.set_target(target, fp16, Progress())
    return work


def convert(arguments: Namespace) -> int:
    work = _open(arguments)
    check_options(work.target, arguments.opset, arguments.keep_unsupported)
    _check_destinations(work, arguments.out, arguments.report)
    work.require_runnable()
    if arguments.reach is not None and (arguments.no_verify or not work.fp16):
        raise InspectorError("--reach needs --fp16, and the models must run, so it cannot go with --no-verify.")
    with nullcontext() if arguments.no_verify else work.warming_up():
        return _convert(work, arguments)


def _convert(work: Work, arguments: Namespace) -> int:
    target, passes, out, verify, progress = work.target, work.passes, arguments.out, not arguments.no_verify, Progress()
    goes_on = any((arguments.finish, arguments.skip, arguments.until, arguments.target, arguments.fp16))
    if passes and (goes_on or not work.project):
        passes.run_all(skip=arguments.skip, until=arguments.until)
    kept = _reach(work, arguments.reach)
    print_steps(work.steps)
    if passes and not (goes_on or passes.is_through):
        say(f"The project stops before {passes.next_pass}. --finish runs the rest of its passes.")
    step = work.current
    unsupported = unsupported_in_source(step, target)
    if unsupported and not arguments.keep_unsupported:
        report = work.check(step, progress, refused=unsupported) if verify else not_checked(work, step, unsupported)
        advice = " With --keep-unsupported it would be, for a runtime with custom ops."
        outcome = f"{out} was not written.{advice if target.takes_custom_ops else ''}"
    else:
        report = export_model(work, out, step, progress, verify, arguments.opset, arguments.keep_unsupported)
        kind = f"opset {arguments.opset or step.model.opset_imports.get('')}" if target.opsets else target.title
        outcome = f"Wrote {out} ({kind}){'.' if verify else ', unchecked.'}"
    for path in arguments.report:
        report.save(path)
    print_unsupported(work.steps[0].model, unsupported)
    say(f"\n{outcome}{kept}")
    if verify:
        print_report(report)
        return int(report.verdict != "match")
    for note in report.notes[1:]:
        say(f"{note}.")
    return int(bool(unsupported))


def _reach(work: Work, decibels: float | None) -> str:
    """Returns a sentence on what it took."""
    if decibels is None:
        return ""
    from inspector.conversion.kept_in_float import reach_snr  # `convert` starts sooner without it

    before, step = work.current, reach_snr(work, decibels, Progress())
    count = 0 if step is before else len(step.sites) if work.theirs else sum(len(each.declined) for each in work.steps)
    return f" {decibels:g} dB takes {counted(count, 'layer')} in float."


def compare(arguments: Namespace) -> int:
    if arguments.converted is None and not is_project(arguments.model):
        raise InspectorError("compare needs MODEL and CONVERTED, or the project of a comparison.")
    if arguments.reach is not None and arguments.repair is None:
        raise InspectorError("--reach changes the model, so it needs --repair and a file to write.")
    work, progress = _open(arguments), Progress()
    _check_destinations(work, arguments.repair, arguments.report)
    report = work.check(work.current, progress)
    for path in arguments.report:
        report.save(path)
    if arguments.repair is not None:
        count, known = 0, {each.source for each in report.faults}
        for _ in range(_MOST_REPAIRS):  # a layer that cannot run may hide a later fault
            step, kept = work.repair(progress), _reach(work, arguments.reach)
            after = export_model(work, arguments.repair, work.current, progress)
            count += len(step.sites)
            if known >= (left := {each.source for each in after.faults}):
                break
            known |= left
        say(f"Wrote {arguments.repair} with {counted(count, 'repair')}.{kept} {after.summary()}.")
        for problem in filter(None, [*(f"{each.title}: {each.reason}" for each in step.refusals), step.failure]):
            say(f"Not repaired: {problem}.")
        print_outputs(after)
        say("\nAs given:")
    print_unsupported(None, report.unsupported)
    print_report(report)
    return int(report.verdict != "match")


def info(arguments: Namespace) -> int:
    from inspector.conversion.summary import summarise
    from inspector.passes.memory_blocks import size_text  # `convert` starts sooner without them

    work = _open(arguments, learns_shapes=True)
    file, model, unsupported = work.file, work.steps[0].model, foreseen_problems(work, Progress())
    graph = model.graph
    nodes = list(all_nodes(graph))
    summary = summarise(model, work.settings.feed.input_shapes(graph), Progress())
    sizes = f"{counted(len(nodes), 'node')}, {counted(summary.parameters, 'parameter')} in {size_text(summary.size)}"
    say(f"{file.path.name}: {file.framework}, {sizes}")
    say(f"MACs: {summary.macs_text}{f', with {summary.assumed_text}' if summary.assumed else ''}")
    if file.view_only:
        say(f"It can only be looked at: {file.view_only}.")
    for remark in file.remarks:
        say(f"{remark}.")
    if len(file.signatures) > 1:
        say(f"Signature {file.signature}, of {', '.join(file.signatures)}")
    for heading, values in (("Inputs", graph.inputs), ("Outputs", graph.outputs)):
        say(f"\n{heading}")
        for value in values:
            say(f"  {value.name}  {type_text(value)}  {shape_text(dims(value))}")
    say("\nOps")
    for op, count in summary.ops.most_common():
        say(f"  {count:5}  {op}")
    print_unsupported(None if file.view_only else model, unsupported)
    invalid = [f"  {node.name} ({node.op_type}): {shape_problem(node)}" for node in nodes if shape_problem(node)]
    if invalid or not unsupported:
        say("\n".join(["\nInvalid nodes", *invalid]) if invalid else "\nNo problems.")
    return 0


def passes(arguments: Namespace) -> int:
    work = _open(arguments)
    work.require_runnable()
    while work.passes and work.passes.next_pass:
        work.passes.apply()
    for step in work.steps:
        say(step_line(step))
        for site in step.sites:
            say(f"    {site.title}: {site.explanation}")
        for refusal in step.refusals:
            say(f"    refused {refusal.title}: {refusal.reason}")
    return 0
