"""A pass is a list of sites. Finding them reads the graph; applying any subset of them edits a clone."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import onnx_ir as ir

from inspector.errors import Cancelled, Refused, first_line
from inspector.graph.cloning import clone_model
from inspector.graph.editor import Editor, Scope
from inspector.graph.fused import define_functions
from inspector.graph.nodes import name_of
from inspector.names import Names
from inspector.progress import Progress


@dataclass(frozen=True)
class Site:
    """One place where a pass applies."""

    id: str
    """The same in every run, and in every later round of the pass."""
    title: str
    nodes: tuple[str, ...]
    explanation: str
    detail: Any = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Refusal:
    """A near match, and why it must stay."""

    title: str
    nodes: tuple[str, ...]
    reason: str


Rewrite = Callable[[Editor], None]
"""Makes the change. It may raise `Refused`, but only while the graph is still as it was."""


@dataclass(frozen=True)
class Match:
    """A site as a pass reports it. It is named after its first node."""

    nodes: Sequence[ir.Node]
    explanation: str
    rewrite: Rewrite
    detail: Any = None


Findings = Iterable[Match | Refusal]


def refuse(node: ir.Node, reason: str) -> Refusal:
    return Refusal(_title(node), (name_of(node),), reason)


def _title(node: ir.Node) -> str:
    """Some exporters only number their nodes."""
    name = name_of(node)
    return f"{node.op_type} {name}" if name.isdecimal() else name


@dataclass(frozen=True, eq=False)
class Pass:
    """A named way to find sites. It holds no state."""

    name: str
    title: str
    summary: str
    find: Callable[[Scope], Findings]
    refusals_title: str = "Left as it is"
    settings: dict[str, Any] | None = None
    """What makes a manual edit again."""
    warning: str | None = None
    """What can go wrong in the runtime once it is applied."""


@dataclass(frozen=True)
class Outcome:
    """What one run of a pass gave."""

    model: ir.Model
    sites: tuple[Site, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    failure: str | None = None
    """Why the pass crashed. `model` is then the one it was given, and `sites` holds the site that it crashed at."""


def run_pass(step: Pass, model: ir.Model, declined: Collection[str], progress: Progress) -> Outcome:
    """Apply every site but those whose ids are in `declined`. `model` is not changed."""
    return progress.wait_for(partial(_run, step, model, declined, progress))


def _run(step: Pass, model: ir.Model, declined: Collection[str], progress: Progress) -> Outcome:
    site: Site | None = None
    try:
        # Most passes find nothing in most models, and looking is cheaper than cloning.
        is_promising = any(isinstance(found, Match) for found in step.find(Scope(model, progress)))
        scope = Scope(clone_model(model, progress) if is_promising else model, progress)
        matches, refusals = find_sites(step, scope)
        if all(site.id in declined for site, _ in matches):
            return Outcome(model, tuple(site for site, _ in matches), tuple(refusals))
        editor, sites = Editor(scope), []
        for site, rewrite in matches:
            progress.check()
            try:
                if site.id not in declined:
                    rewrite(editor)
                sites.append(site)
            except Refused as refusal:
                refusals.append(Refusal(site.title, site.nodes, str(refusal)))
        site = None
        editor.finish()
        define_functions(editor.model)
        return Outcome(editor.model, tuple(sites), tuple(refusals))
    except Cancelled:
        raise
    except Exception as error:  # a bug in one pass must not cost the user the model
        where = f" at {site.title}" if site else ""
        failure = f"{step.title} failed{where}: {type(error).__name__}: {first_line(error)}"
        return Outcome(model, (site,) if site else (), failure=failure)


def find_sites(step: Pass, scope: Scope) -> tuple[list[tuple[Site, Rewrite]], list[Refusal]]:
    matches, refusals, ids = [], [], Names()
    for found in step.find(scope):
        scope.progress.check()
        if isinstance(found, Refusal):
            refusals.append(found)
            continue
        nodes = tuple(dict.fromkeys(map(name_of, found.nodes)))
        site = Site(
            ids.claim(f"{step.name}:{nodes[0]}"), _title(found.nodes[0]), nodes, found.explanation, found.detail
        )
        matches.append((site, found.rewrite))
    return matches, refusals


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
