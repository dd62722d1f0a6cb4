"""The commands that add a step, or take one back."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspector.backends import target_named
from inspector.conversion import kept_in_float
from inspector.conversion.passes import is_empty
from inspector.conversion.work import Work
from inspector.progress import Progress
from ui.state.workspace import Callback, Workspace


def set_target(workspace: Workspace, name: str, fp16: bool) -> None:
    def change(work: Work, progress: Progress) -> None:
        work.set_target(name, fp16 and target_named(name).half_precision is not None, progress)

    workspace.change(change, then=workspace.find_problems, shows="next" if workspace.is_previewing else "result")


def apply(workspace: Workspace) -> None:
    shown, declined = workspace.view.step if workspace.view and workspace.is_previewing else None, workspace.declined
    if (passes := workspace.passes) is None:
        return
    if shown is not None and shown.declined == declined:
        workspace.change(lambda _, progress: passes.accept(shown, progress=progress), shows="findings")
    else:
        ticks = None if shown is None else declined
        workspace.change(lambda _, progress: passes.apply(ticks, progress=progress), shows="findings")


def skip(workspace: Workspace) -> None:
    if passes := workspace.passes:
        workspace.change(lambda _, progress: passes.skip(progress=progress), shows="findings")


def run_up_to(workspace: Workspace, position: int, then: Callback = None) -> None:
    """Preview the pass at this place among those to come. The one on screen keeps its ticks."""
    declined = workspace.declined if workspace.is_previewing else None
    if (passes := workspace.passes) is None or workspace.is_editing:
        return
    workspace.change(
        lambda _, progress: passes.run_up_to(position, declined, progress),
        None if position else declined,
        then,
        shows="preview",
    )


def run_all(workspace: Workspace, then: Callback = None, stopped: Callback = None) -> None:
    declined = workspace.declined if workspace.is_previewing else None

    def change(work: Work, progress: Progress) -> None:
        if work.passes is not None:
            if declined:
                work.passes.apply(declined, progress=progress)
            work.passes.run_all(progress=progress)

    workspace.change(change, then=then, stopped=stopped)


def undo(workspace: Workspace) -> None:
    """The undone pass comes back as a preview, with the sites that were chosen. Empty passes go with it."""
    if (work := workspace.work) is None:
        return
    step = work.current
    while is_empty(step) and (earlier := step.edited_from) and earlier.action and not earlier.is_edit:
        step = earlier

    def go_back(work: Work, progress: Progress) -> None:
        while work.current is not step.edited_from and work.history.undo():
            continue

    if step.is_edit:
        workspace.change(go_back, then=workspace.find_problems, shows="result")
    else:
        workspace.change(go_back, step.declined)


def redo(workspace: Workspace) -> None:
    def go_forth(work: Work, progress: Progress) -> None:
        work.history.redo()
        while (step := work.history.undone) and is_empty(step):
            work.history.redo()

    is_edit = workspace.work and (step := workspace.work.history.undone) and step.is_edit
    workspace.change(go_forth, then=workspace.find_problems if is_edit else None)


def edit(workspace: Workspace, kind: str, settings: Mapping[str, Any]) -> None:
    workspace.change(
        lambda work, progress: work.edit(kind, settings, progress), shows="changes", then=workspace.find_problems
    )


def split(workspace: Workspace, nodes: Sequence[str]) -> None:
    edit(workspace, "split", {"nodes": list(nodes)})


def repair(workspace: Workspace) -> None:
    workspace.change(Work.repair)


def keep_in_float(workspace: Workspace, layers: Sequence[str]) -> None:
    workspace.change(lambda work, progress: kept_in_float.keep_in_float(work, layers, progress), shows="changes")


def reach_snr(workspace: Workspace, decibels: float) -> None:
    workspace.change(lambda work, progress: kept_in_float.reach_snr(work, decibels, progress), shows="changes")


def pin(workspace: Workspace, converted: str, source: str | None) -> None:
    """With no `source`, the tensor is left unpaired."""
    workspace.change(lambda work, _: work.pin({converted: source}))
