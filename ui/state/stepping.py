"""The commands that add a step, or take one back."""

from inspector.backends import target_named
from inspector.conversion.conversion import Conversion
from inspector.progress import Progress
from ui.state.workspace import Callback, Workspace


def set_target(workspace: Workspace, name: str, fp16: bool) -> None:
    def change(conversion: Conversion, progress: Progress) -> None:
        conversion.set_target(name, fp16=fp16 and target_named(name).half_precision is not None, progress=progress)

    workspace.change(change, then=workspace.find_problems, shows="next" if workspace.is_previewing else "result")


def apply(workspace: Workspace) -> None:
    shown, declined = workspace.view.step if workspace.view and workspace.is_previewing else None, workspace.declined

    def change(conversion: Conversion, progress: Progress) -> None:
        if shown is not None and shown.declined == declined:
            conversion.accept(shown, progress=progress)
        else:
            conversion.apply(None if shown is None else declined, progress=progress)

    workspace.change(change)


def skip(workspace: Workspace) -> None:
    workspace.change(lambda conversion, progress: conversion.skip(progress=progress))


def run_all(workspace: Workspace, then: Callback = None, stopped: Callback = None) -> None:
    declined = workspace.declined if workspace.is_previewing else None

    def change(conversion: Conversion, progress: Progress) -> None:
        if declined:
            conversion.apply(declined, progress=progress)
        conversion.run_all(progress=progress)

    workspace.change(change, then=then, stopped=stopped)


def undo(workspace: Workspace) -> None:
    """The undone pass comes back as a preview, with the sites that were chosen."""
    if (step := workspace.conversion and workspace.conversion.current) and step.is_edit:
        workspace.change(lambda conversion, progress: conversion.undo(), then=workspace.find_problems, shows="result")
    elif step:
        workspace.change(lambda conversion, progress: conversion.undo(), step.declined)


def redo(workspace: Workspace) -> None:
    def done() -> None:
        if workspace.conversion and workspace.conversion.current.is_edit:
            workspace.find_problems()

    workspace.change(lambda conversion, progress: conversion.redo(), then=done)


def repair(workspace: Workspace) -> None:
    if comparison := workspace.comparison:
        workspace.change(lambda _, progress: comparison.repair(progress=progress))


def pin(workspace: Workspace, converted: str, source: str | None) -> None:
    """With no `source`, the tensor is left unpaired."""
    if comparison := workspace.comparison:
        workspace.change(lambda _, progress: comparison.pin(converted, source, progress=progress))
