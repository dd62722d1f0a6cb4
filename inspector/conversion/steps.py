"""The states that a model goes through, and which pass comes next."""

import functools
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

import onnx_ir as ir

from inspector.errors import Cancelled
from inspector.graph.diff import Diff, diff_graphs
from inspector.graph.editor import Scope
from inspector.graph.nodes import all_nodes, name_of
from inspector.passes.base import Pass, Refusal, Site, find_sites
from inspector.passes.recipe import MAX_ROUNDS, Recipe
from inspector.progress import Progress


@dataclass(frozen=True, eq=False)
class Step:
    """A snapshot of the model after one pass. Steps share their weights, so never change `model`."""

    name: str
    """The pass's name, or "source"."""
    title: str
    model: ir.Model = field(repr=False)
    previous: "Step | None" = field(default=None, repr=False)
    sites: tuple[Site, ...] = field(default=(), repr=False)
    refusals: tuple[Refusal, ...] = field(default=(), repr=False)
    declined: frozenset[str] = frozenset()
    """The ids of the sites that were not applied."""
    skipped: bool = False
    failure: str | None = None
    """Why the pass crashed. The model is then the previous step's."""
    action: Pass | None = field(default=None, repr=False)
    pins: Mapping[str, str | None] | None = None
    """Set for another tool's model as it is in its file: the pairs that the user has fixed or broken."""

    @property
    def edited_from(self) -> "Step | None":
        """The step whose graph this one changed. Another tool's graph shares no node with the source's."""
        return self.previous if self.pins is None else None

    @property
    def is_theirs(self) -> bool:
        """Whether it is another tool's model, as given or changed since."""
        return any(each.pins is not None for each in self.history)

    @functools.cached_property
    def diff(self) -> Diff:
        return diff_graphs(self.previous.model.graph, self.model.graph) if self.previous else Diff()

    @functools.cached_property
    def nodes(self) -> dict[str, ir.Node]:
        """By name, those inside If and Loop included."""
        return {name_of(node): node for node in all_nodes(self.model.graph)}

    @property
    def node_count(self) -> int:
        return len(self.model.graph)

    @property
    def is_edit(self) -> bool:
        return self.action is not None and self.action.settings is not None

    @property
    def label(self) -> str:
        return f"step {len(self.history) - 1} ({self.title})"

    @property
    def history(self) -> list["Step"]:
        """From the source to this step."""
        steps = [self]
        while steps[-1].previous is not None:
            steps.append(steps[-1].previous)
        return steps[::-1]


def plan_after(
    step: Step, planned: tuple[Pass, ...], recipe: Recipe, disabled: Container[str], progress: Progress
) -> tuple[Pass, ...]:
    """The passes that are sure to follow. Later rounds are found one pass at a time, also after an edit."""
    place = planned.index(step.action) if step.action in planned else 0
    passed_over = tuple(each for each in planned[:place] if each.name not in disabled)
    rest = passed_over + planned[place + (step.action in planned) :]
    repeated, history = [each for each in recipe.repeated if each.name not in disabled], step.history
    may_repeat = step.action in repeated or (
        step.is_edit and not any(each.action in recipe.closing for each in history)
    )
    if not may_repeat or any(each in repeated for each in rest):
        return rest
    start, scope = repeated.index(step.action) + 1 if step.action in repeated else 0, Scope(step.model, progress)
    for candidate in repeated[start:] + repeated[:start]:
        runs = [each for each in history if each.action is candidate]
        if progress.wait_for(functools.partial(_has_more_to_do, candidate, scope, runs)):
            return (candidate, *rest)
    return rest


def _has_more_to_do(candidate: Pass, scope: Scope, runs: Sequence[Step]) -> bool:
    if not 0 < len(runs) < MAX_ROUNDS or any(run.skipped or run.failure for run in runs):
        return False
    if runs[-1].model is scope.model and runs[-1].previous is not None and runs[-1].previous.model is scope.model:
        return False  # it has seen this very graph, and changed nothing
    try:
        sites = [site for site, _ in find_sites(candidate, scope)[0]]
    except Cancelled:
        raise
    except Exception:
        return True  # running it will show the crash as a failed pass
    refused = {refusal.nodes for refusal in runs[-1].refusals}
    declined = {site_id for run in runs for site_id in run.declined}
    return any(site.id not in declined and site.nodes not in refused for site in sites)
