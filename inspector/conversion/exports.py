"""What is written from a step: the model for its target, its tensors, or one of its layers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from inspector.backends.target import Target
from inspector.compare.evidence import unchecked
from inspector.compare.pairing.finding import share_pairings
from inspector.compare.reports.report import Layer, Report, Unsupported
from inspector.compare.tensors import write_archive, write_reproduction
from inspector.conversion.background import with_background, with_export
from inspector.conversion.destinations import check_suffix
from inspector.conversion.history import run_step, why_not_made
from inspector.conversion.problems import not_lowered, unsupported_in_source
from inspector.conversion.steps import Step
from inspector.conversion.work import Ability, Work
from inspector.conversion.written import Facts, facts_of
from inspector.errors import InspectorError
from inspector.files import staged, staged_folder
from inspector.passes import fix_shapes
from inspector.progress import Progress


def check_options(target: Target, opset: int | None, keep_unsupported: bool) -> None:
    if missing := target.why_unavailable():
        raise InspectorError(missing)
    if (opset is not None and not target.opsets) or (keep_unsupported and not target.takes_custom_ops):
        raise InspectorError("Only the ONNX target has opsets, and can keep unsupported ops.")
    if opset is not None and opset not in target.opsets:
        raise InspectorError(f"The opset must be from {target.opsets[0]} to {target.opsets[-1]}, not {opset}.")


def foreseen_problems(work: Work, progress: Progress) -> list[Unsupported]:
    """The source's nodes that will not reach the target. For most targets this takes a trial of the whole recipe.

    In a comparison, they are the other model's nodes that its runtime lacks.
    """
    steps, target, passes = work.steps, work.target, work.passes
    if passes is None:
        return not_lowered(work.current) if work.current.is_theirs else []
    edits = [step for step in steps if step.is_edit]
    if target.takes_custom_ops or not work.can(Ability.RUN):  # then only the lowering can refuse
        problems = work.not_lowered(progress)
        if not (edits and problems):
            return problems
    return unsupported_in_source(passes.trial(edits[-1] if edits else steps[0]).run_all(progress=progress), target)


class Exported(NamedTuple):
    """A written model, and the verdict on it."""

    path: Path
    report: Report
    facts: Facts


def parts_of(work: Work, step: Step) -> dict[str, list[str]]:
    """The outputs of each part of a split model, by the part's name. Empty for a model in one piece."""
    from inspector.conversion.edits import split  # `convert` starts sooner without it

    is_split = work.passes is not None and any(each.name == split.NAME for each in step.history)
    parts = split.outputs_by_part(work.source.graph, step.model.graph) if is_split else {}
    return parts if len(parts) > 1 else {}


def part_step(step: Step, outputs: Sequence[str], title: str, progress: Progress) -> Step:
    """One of those parts alone, as a step that stays out of the history."""
    from inspector.conversion.edits import edit_pass

    part = run_step(step, edit_pass("cut", {"outputs": list(outputs)}), (), progress)
    if why := why_not_made(part):
        raise InspectorError(why)
    return replace(part, title=title)


def export_model(
    work: Work,
    path: Path,
    step: Step,
    progress: Progress,
    verify: bool = True,
    opset: int | None = None,
    keep_unsupported: bool = False,
) -> Report:
    return write_and_check(work, path, step, progress, verify, opset, keep_unsupported).report


def write_and_check(
    work: Work,
    path: Path,
    step: Step,
    progress: Progress,
    verify: bool = True,
    opset: int | None = None,
    keep_unsupported: bool = False,
) -> Exported:
    """Write a step for the target, and check what was written. A mismatch is written; unsupported ops are not."""
    target, own = work.target, work.subject_of(step)
    if work.theirs and (work.theirs.file.backend.export_target != target.name or work.fp16):
        advice = (
            "Export the ONNX model as it is, and convert that file" if work.can(Ability.EXPORT) else "It is not ONNX"
        )
        raise InspectorError(f"Cannot export {work.theirs.file.path.name} for {target.title}. {advice}.")
    check_options(target, opset, keep_unsupported)
    if not keep_unsupported and (unsupported := unsupported_in_source(step, target)):
        ops = ", ".join(dict.fromkeys(problem.op for problem in unsupported))
        raise InspectorError(f"Cannot export {path}: {target.title} cannot take these ops: {ops}.")
    with (staged if target.suffix else staged_folder)(path, work.read_files) as draft:
        check_suffix(path, target)
        progress.report(f"Writing {path.name}")
        if opset is not None and target.write_at_opset:
            written = target.write_at_opset(step.model, draft, progress, opset)
        else:
            written = target.write(step.model, draft, progress)
        facts = facts_of(step.model, target, written, opset, work.file.is_channels_last and not work.theirs)
        if verify:
            file = target.subject(step.model, written, progress)
            subject = replace(own, runner=file.runner) if work.theirs else replace(file, title=own.title)
            share_pairings(own, subject)
            report = work.check(step, progress, subject)
        else:
            report = not_checked(work, step, not_lowered(step))
        progress.check()
        drafts, folder = (draft.parent, path.parent) if target.suffix else (draft, path)
        files = sorted(folder / each.relative_to(drafts) for each in drafts.rglob("*"))
    fixed = [each.sites for each in step.history if each.name == fix_shapes.NAME]
    taken = [site.explanation.removesuffix(".") for sites in fixed for site in sites]
    report = replace(report, notes=(*report.notes, *taken, *written.notes))
    return Exported(path, with_export(report, files), facts)


def not_checked(work: Work, step: Step, unsupported: list[Unsupported]) -> Report:
    report = unchecked(work.source, step.model, step.label, unsupported)
    return with_background(report, step, work.files, step.model, {})


def export_tensors(work: Work, path: Path, step: Step, sample: str | None, progress: Progress) -> None:
    with staged(path, work.read_files) as draft:
        write_archive(draft, work.trial(step, sample, progress))


def export_reproduction(work: Work, path: Path, step: Step, layer: Layer, progress: Progress) -> None:
    with staged(path, work.read_files) as draft:
        write_reproduction(draft, work.trial(step, layer.sample, progress), layer)
