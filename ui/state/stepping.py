"""The commands that add a step, or take one back."""

from collections.abc import Sequence

from inspector.backends import target_named
from inspector.conversion import in_float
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
        workspace.change(lambda _, progress: passes.accept(shown, progress=progress))
    else:
        workspace.change(lambda _, progress: passes.apply(None if shown is None else declined, progress=progress))


def skip(workspace: Workspace) -> None:
    if passes := workspace.passes:
        workspace.change(lambda _, progress: passes.skip(progress=progress))


def run_all(workspace: Workspace, then: Callback = None, stopped: Callback = None) -> None:
    declined = workspace.declined if workspace.is_previewing else None

    def change(work: Work, progress: Progress) -> None:
        if work.passes is not None:
            if declined:
                work.passes.apply(declined, progress=progress)
            work.passes.run_all(progress=progress)

    workspace.change(change, then=then, stopped=stopped)


def undo(workspace: Workspace) -> None:
    """The undone pass comes back as a preview, with the sites that were chosen."""
    if (step := workspace.work and workspace.work.current) and step.is_edit:
        workspace.change(lambda work, _: work.history.undo(), then=workspace.find_problems, shows="result")
    elif step:
        workspace.change(lambda work, _: work.history.undo(), step.declined)


def redo(workspace: Workspace) -> None:
    def done() -> None:
        if workspace.work and workspace.work.current.is_edit:
            workspace.find_problems()

    workspace.change(lambda work, _: work.history.redo(), then=done)


def repair(workspace: Workspace) -> None:
    workspace.change(Work.repair)


def keep_in_float(workspace: Workspace, layers: Sequence[str]) -> None:
    workspace.change(lambda work, progress: in_float.keep_in_float(work, layers, progress), shows="changes")


def reach_snr(workspace: Workspace, decibels: float) -> None:
    workspace.change(lambda work, progress: in_float.reach_snr(work, decibels, progress), shows="changes")


def pin(workspace: Workspace, converted: str, source: str | None) -> None:
    """With no `source`, the tensor is left unpaired."""
    workspace.change(lambda work, _: work.pin({converted: source}))
