"""A step made ready to draw, alone or beside the graph that it is compared with."""

from dataclasses import dataclass, field

import onnx_ir as ir

from inspector.graph.diff import Diff
from inspector.graph.nodes import all_nodes, name_of
from inspector.passes.fold_review import Fold
from inspector.passes.gpu.images import has_copies, oversized
from inspector.progress import Progress
from inspector.steps import Step
from ui.canvas.picture import picture_of, split_overlay
from ui.canvas.scene import Scene, build_scene


@dataclass(frozen=True)
class View:
    step: Step
    scene: Scene
    shows_changes: bool
    owners: dict[str, str]
    """For each node of this step and the one before, the top-level node that is or holds it."""
    beside: "View | None" = None
    """Drawn to the left: the source, or the step before."""
    flags: dict[str, str] = field(default_factory=dict)
    """What is wrong with some of the boxes."""

    def node(self, name: str | None, before: bool = False) -> ir.Node | None:
        step = earlier_self(self.step) if before else self.step
        return step.nodes.get(name or "") if step else None

    def draws(self, box: str | None) -> bool:
        """Side by side, a node that the step removes is on the left only."""
        is_removed = self.shows_changes and self.beside is not None and box in self.step.diff.removed
        return box in self.scene.index or is_removed


def earlier_self(step: Step) -> Step | None:
    """The step that this one was edited from. Another tool's graph shares no node ids with the source."""
    return None if step.name == "converted" else step.previous


def is_foreign(step: Step) -> bool:
    return any(each.name == "converted" for each in step.history)


def view_of(step: Step, shows_changes: bool, side_by_side: bool, progress: Progress) -> View:
    progress.report("Laying out the graph")
    earlier, graph = earlier_self(step), step.model.graph
    before = earlier.model.graph if earlier and shows_changes else None
    rescaled = {site.detail.layer for site in step.sites if isinstance(site.detail, Fold)}
    picture = picture_of(graph, before, Diff() if before is None else step.diff, rescaled)
    beside = None
    if side_by_side and earlier and before is not None and not is_foreign(step):
        left, picture = split_overlay(picture, before, graph)
        beside = View(earlier, build_scene(left, progress), False, {})
    elif side_by_side and step.previous:
        beside = view_of(step.history[0], False, False, progress)
    graphs = [graph, *([earlier.model.graph] if earlier else [])]
    owners = {name_of(inner): name_of(node) for each in graphs for node in each for inner in all_nodes([node])}
    too_large = oversized(step.model) if has_copies(step.model) else []
    flags = {name_of(node): f"image {image.size} over the limit" for node, _, image in too_large}
    return View(step, build_scene(picture, progress), before is not None, owners, beside, flags)
