"""A step made ready to draw, alone or beside the graph that it is compared with."""

import functools
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import onnx_ir as ir

from inspector.conversion.steps import Step
from inspector.graph.diff import Diff, diff_graphs
from inspector.graph.modules import modules_of
from inspector.graph.nodes import name_of
from inspector.passes.base import Site
from inspector.passes.fold_review import Fold
from inspector.passes.gpu.images import has_copies, oversized
from inspector.progress import Progress
from ui.canvas.bodies import Body, BodyPath, branches_at, graph_at, graphs_in
from ui.canvas.groups import Folded, Groups, fold, group_id, groups_of, only_changes
from ui.canvas.outline import LARGE, Outline
from ui.canvas.picture import Picture, picture_of, split_overlay
from ui.canvas.quantisers import Quantisers, quantisers_of, tucked
from ui.canvas.scene import Scene, build_scene


@dataclass(frozen=True, eq=False)
class Drawing:
    """One graph of a step in full: the part of a view that stays when groups open and close."""

    picture: Picture
    groups: Groups
    graph: ir.Graph
    before: ir.Graph | None = None
    diff: Diff = field(default_factory=Diff)
    path: BodyPath = ()
    branches: list[Body] = field(default_factory=list)
    """All bodies of the node that this graph belongs to."""
    tucked: dict[str, str] = field(default_factory=dict)
    """For each node that is in a badge, or in the reader of a weight, that box."""

    def box_of(self, name: str) -> str:
        return self.tucked.get(name, name)


@dataclass(frozen=True, eq=False)
class View:
    """One step with its scene, and the way from nodes to boxes and back."""

    step: Step
    shows_changes: bool
    drawing: Drawing
    outline: Outline
    folded: Folded
    scene: Scene
    places: dict[str, BodyPath] = field(default_factory=dict)
    """For each node in a body of this step or the one before, the way to it."""
    beside: "View | None" = None
    """Drawn to the left: the source, or the step before."""
    flags: dict[str, str] = field(default_factory=dict)
    """What is wrong with some of the nodes."""

    @property
    def path(self) -> BodyPath:
        return self.drawing.path

    @property
    def groups(self) -> Groups:
        return self.drawing.groups

    @property
    def shares_nodes_with_beside(self) -> bool:
        """Whether the left graph is the step before, in which a node has the same id."""
        return self.shows_changes and not self.step.is_theirs

    @functools.cached_property
    def sites_by_box(self) -> dict[str, Site]:
        """The first site that each box has a part in."""
        return {self.box_of(name): site for site in reversed(self.step.sites) for name in site.nodes}

    def node(self, name: str | None, before: bool = False) -> ir.Node | None:
        if self.path:  # a function's nodes are not among the step's
            graph = self.drawing.before if before else self.drawing.graph
            return next((node for node in graph or () if node.name == name), None)
        step = self.step.edited_from if before else self.step
        return step.nodes.get(name or "") if step else None

    def draws(self, box: str | None) -> bool:
        """Also inside a collapsed group. Side by side, a node that the step removes is on the left only."""
        is_removed = self.shows_changes and self.beside is not None and box in self.drawing.diff.removed
        return box in self.scene.index or box in self.folded.holders or box in self.drawing.tucked or is_removed

    def owner_of(self, name: str) -> str:
        """The node of this graph that is `name`, or has it in a body."""
        place, depth = self.places.get(name, ()), len(self.path)
        return place[depth].node if len(place) > depth and place[:depth] == self.path else name

    def box_of(self, name: str) -> str:
        """The box on screen that is this node, or hides it."""
        name = self.drawing.box_of(self.owner_of(name) if self.places else name)
        return self.folded.holders.get(name, name)


def view_of(step: Step, shows_changes: bool, side_by_side: bool, outline: Outline | None, progress: Progress) -> View:
    """With no `outline`, a large graph is collapsed, and so is a traced layer. A body that the step lacks is left."""
    progress.report("Laying out the graph")
    earlier, path = step.edited_from, outline.path if outline else ()
    while (graph := graph_at(step.model, path)) is None:
        path = path[:-1]
    shows_changes = shows_changes and earlier is not None
    before = graph_at(earlier.model, path) if earlier and shows_changes else None
    diff = Diff() if before is None else diff_graphs(before, graph) if path else step.diff
    rescaled = {site.detail.layer for site in step.sites if isinstance(site.detail, Fold)}
    quantisers = _quantisers(graph, diff, outline)
    picture = picture_of(graph, before, diff, rescaled, progress, quantisers.weights)
    count = len(picture.boxes) - len(quantisers.holders)
    outline = replace(outline, path=path) if outline else _first_outline(step, count)
    beside = None
    if side_by_side and earlier and before is not None and not step.is_theirs:
        old = _quantisers(before, diff, outline)
        left, picture = split_overlay(picture, picture_of(before, None, Diff(), stored=old.weights), graph)
        left = tucked(left, old)
        drawing = Drawing(left, groups_of(left), before, path=path, tucked=old.holders)
        beside = View(earlier, False, drawing, outline, *_laid_out(drawing, outline, True, progress))
    elif side_by_side and step.previous and not path:
        beside = view_of(step.history[0], False, False, outline, progress)
    models = [*([earlier.model] if earlier else []), step.model]
    places = {name_of(node): way for each in models for way, inner in graphs_in(each) if way for node in inner}
    too_large = oversized(step.model) if has_copies(step.model) else []
    flags = {name_of(node): f"image {image.size} over the limit" for node, _, image in too_large}
    picture, branches = tucked(picture, quantisers), branches_at(step.model, path)
    drawing = Drawing(picture, groups_of(picture), graph, before, diff, path, branches, quantisers.holders)
    folded, scene = _laid_out(drawing, outline, shows_changes, progress)
    return _warmed(View(step, shows_changes, drawing, outline, folded, scene, places, beside, flags))


def refolded(view: View, outline: Outline, shows_changes: bool, progress: Progress) -> View:
    """The same graph with other groups open."""
    if outline.shows_quantisers != view.outline.shows_quantisers:
        return view_of(view.step, view.shows_changes, view.beside is not None, outline, progress)
    beside = view.beside and refolded(view.beside, outline, shows_changes and not view.step.is_theirs, progress)
    folded, scene = _laid_out(view.drawing, outline, shows_changes, progress)
    return _warmed(replace(view, outline=outline, folded=folded, scene=scene, beside=beside))


def uncovering(view: View, outline: Outline, names: Collection[str]) -> Outline:
    """`outline` with just so much opened that these nodes get boxes of their own."""
    for each in filter(None, (view, view.beside)):
        boxes = list(map(each.drawing.box_of, names))
        outline = outline.with_groups((group for name in boxes for group in each.groups.around.get(name, ())), True)
        if outline.only_changes and (hidden := [name for name in boxes if name in each.folded.holders]):
            outline = replace(outline, kept=outline.kept.union(hidden))
    return outline


def _first_outline(step: Step, box_count: int) -> Outline:
    modules = {modules_of(node) for each in {step.history[0], step} for node in each.model.graph}
    traced = (group_id(module.path) for chain in modules for module in chain if module.is_traced)
    return Outline(is_collapsed=box_count > LARGE).with_groups(traced, are_open=False)


def _quantisers(graph: ir.Graph, diff: Diff, outline: Outline | None) -> Quantisers:
    if outline and outline.shows_quantisers:
        return Quantisers()
    return quantisers_of(graph, {*diff.changed, *diff.added, *diff.removed})


def _warmed(view: View) -> View:
    """Fills the caches that the window's thread would otherwise stall on."""
    _ = view.step.nodes, view.step.previous and view.step.previous.nodes, view.sites_by_box, view.scene.bounds
    return view


def _laid_out(drawing: Drawing, outline: Outline, has_marks: bool, progress: Progress) -> tuple[Folded, Scene]:
    folded = fold(drawing.picture, drawing.groups, outline.is_open)
    if outline.only_changes and has_marks:
        folded = only_changes(folded, outline.kept)
    return folded, build_scene(folded.picture, progress)
