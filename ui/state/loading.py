"""The jobs that read a model's files, and make its first view."""

from inspector.conversion.project import Moved, reloaded, replay
from inspector.conversion.work import Ability, Request, Work
from inspector.files import is_project
from inspector.progress import Progress
from ui.canvas.layout import LAYOUT
from ui.canvas.outline import Outline
from ui.canvas.views import View, view_of


def load(request: Request, moved: Moved, progress: Progress) -> tuple[Work, View]:
    LAYOUT.start()
    if is_project(request.choice.path):
        work = replay(request.choice.path, moved._replace(weights=request.choice.weights), (), progress)
    else:
        work = Work(request, progress, learns_shapes=request.converted is not None)
    return work, view_of(work.current, False, not work.can(Ability.CONVERT), None, progress)


def load_again(
    old: Work, shown: View, declined: frozenset[str], is_side_by_side: bool, outline: Outline, progress: Progress
) -> tuple[Work, View]:
    """At the same step or preview, with the same groups open."""
    work = reloaded(old, progress)
    if shown.step not in old.steps and work.passes and work.passes.upcoming:
        step = work.passes.preview(declined, progress=progress)
    else:
        step = work.steps[: len(shown.step.history)][-1]
    kept = outline if all(body.node in step.nodes for body in outline.path) else None
    return work, view_of(step, shown.shows_changes and step.action is not None, is_side_by_side, kept, progress)
