"""The three things that people come for. The welcome view offers them too."""

from ui.actions.base import Command, Menu

JOBS: Menu = [
    Command(
        "job_folds",
        "Check the &batch-norm folds",
        lambda w: w.jobs.check_folds(),
        lambda w: not w.workspace.is_editing,
        "Ctrl+Alt+1",
        "See every fold with its warnings and its error, and why the others stay",
    ),
    Command(
        "job_export",
        "Convert and &export",
        lambda w: w.jobs.convert(),
        lambda w: not w.workspace.is_editing,
        "Ctrl+Alt+2",
        "Run the passes, write the model for a runtime, and check what was written",
    ),
    Command(
        "job_compare",
        "Compare &two models",
        lambda w: w.jobs.compare(),
        lambda w: not w.workspace.is_editing,
        "Ctrl+Alt+3",
        "Find the layer that another tool's conversion gets wrong, and why",
    ),
]
