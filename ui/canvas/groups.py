"""Groups of boxes from their modules or name scopes, and a picture with some of them drawn as one box."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from inspector.graph.modules import Module
from inspector.passes.base import counted
from ui.canvas.layout import running_order
from ui.canvas.picture import Box, Link, Mark, Picture
from ui.widgets.names import SCOPE_END

_MOST_CHILDREN, _RUN_LENGTH = 400, 100
_DEEPEST = 24
_NEARLY_ALL = 0.95
_GROUP, _UNCHANGED = "⟨group⟩ ", "⟨unchanged⟩ "

Chain = tuple[str, ...]
"""Ids of groups, the outermost first."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The modules or name scopes that each box lies in."""

    around: dict[str, Chain]
    """For each box and each group, the groups that hold it."""
    titles: dict[str, str]
    """Each group's path, without that of the group around it."""
    kinds: dict[str, str] = field(default_factory=dict)
    """For a module, its class."""
    prefixes: dict[Chain, str] = field(default_factory=dict)
    """The scope that the names of the nodes right inside a group start with."""

    def short_name(self, name: str) -> str:
        return name.removeprefix(self.prefixes.get(self.around.get(name, ()), "")) or name


@dataclass(frozen=True)
class Folded:
    """A picture in which closed groups are single boxes."""

    picture: Picture
    members: dict[str, list[Box]]
    """For each box that stands for others, the nodes that it hides."""
    holders: dict[str, str]
    """For each hidden node, the box that stands for it."""


def group_id(path: str) -> str:
    return _GROUP + path


def groups_of(picture: Picture) -> Groups:
    """A badge makes no group, and lies where its feeder does."""
    hosts: dict[str, str] = {}
    for box in picture.boxes:
        if box.is_badge and (feeders := picture.feeders.get(box.id)):
            hosts[box.id] = hosts.get(feeders[0], feeders[0])
    groups = _groups_of_nodes(picture.without(hosts))
    groups.around.update({badge: groups.around.get(host, ()) for badge, host in hosts.items()})
    return groups


def _groups_of_nodes(picture: Picture) -> Groups:
    modules = {each.path: each for chain in {box.modules for box in picture.boxes} for each in chain}
    paths = _module_paths(picture) if modules else _scope_paths(picture)
    counts, sizes = Counter(paths.values()), Counter[str]()
    for chain, count in counts.items():
        sizes.update(dict.fromkeys(chain, count))
    groups, kept, most = Groups({}, {}), {}, _NEARLY_ALL * len(paths)
    for chain in counts:
        inner_sizes = [*(sizes[each] for each in chain[1:]), 1]
        sized = zip(chain, inner_sizes, strict=False)
        names = [name for name, inner in sized if _is_a_group(modules.get(name), sizes[name], inner, most)]
        outer = ["", *(each for each in chain if sizes[each] > most and each not in names)][-1:] + names
        kept[chain] = ids = tuple(map(group_id, names))
        for depth, name in enumerate(names):
            groups.around[ids[depth]] = ids[:depth]
            groups.titles[ids[depth]] = name.removeprefix(outer[depth]).strip("/.") or name
            if name in modules:
                groups.kinds[ids[depth]] = modules[name].kind
    around = {box: kept[chain] for box, chain in paths.items()}
    _cut_into_runs(picture, around, groups)
    groups.around.update(around)
    groups.prefixes.update(_prefixes(around))
    return groups


def _is_a_group(module: Module | None, size: int, inner_size: int, most: float) -> bool:
    """A scope is none if it holds one node, nearly all nodes, or nothing but another scope. A class says more."""
    return inner_size < size <= most if module is None else module.is_traced or size <= most


def _module_paths(picture: Picture) -> dict[str, Chain]:
    return {box.id: tuple(each.path for each in box.modules) for box in picture.boxes if not box.is_terminal}


def _scope_paths(picture: Picture) -> dict[str, Chain]:
    scopes = _scopes(picture)
    chains = {scope: tuple(_enclosing(scope)) for scope in set(scopes.values())}
    return {box: chains[scope] for box, scope in scopes.items()}


def _prefixes(around: Mapping[str, Chain]) -> dict[Chain, str]:
    """A node that joined a group without a scope of its own has no say."""
    names: dict[Chain, list[str]] = defaultdict(list)
    for name, chain in around.items():
        if "/" in name or "." in name:
            names[chain].append(name)
    prefixes = {}
    for chain, inside in names.items():
        own = chain[-1].removeprefix(_GROUP) if chain else ""
        shared = os.path.commonprefix(inside)  # noqa: RUF071 (names, not paths)
        if own and inside[0].startswith(own) and len(shared) > len(own):
            shared = shared[: len(own) + 1]  # a deeper scope that is no group is part of the name
        if chain or len(inside) > _NEARLY_ALL * len(around):
            prefixes[chain] = shared[: max((end.end() for end in SCOPE_END.finditer(shared)), default=0)]
    return prefixes


def _scope_of(name: str) -> str:
    if "." not in name:
        return name.rpartition("/")[0]
    return name[: max((end.start() for end in SCOPE_END.finditer(name)), default=0)]


def _enclosing(scope: str) -> list[str]:
    ends = [*(end.start() for end in SCOPE_END.finditer(scope)), len(scope)]
    return [scope[:end] for end in ends if end][:_DEEPEST]


def _scopes(picture: Picture) -> dict[str, str]:
    """A node that a scope is named after is in it. One without a scope joins the scope that all its readers share."""
    scopes = {box.id: _scope_of(box.id) for box in picture.boxes if not box.is_terminal}
    scopes.update({scope: scope for scope in scopes.values() if scope in scopes})
    for box in [box for box in reversed(scopes) if "/" not in box and not scopes[box]]:
        chains = [_enclosing(scopes.get(reader, "")) for reader in picture.readers.get(box, ())]
        shared = [level[0] for level in zip(*chains, strict=False) if len(set(level)) == 1]
        scopes[box] = shared[-1] if shared else ""
    return scopes


def _children(around: dict[str, Chain], boxes: Iterable[str]) -> dict[Chain, dict[str, None]]:
    """The boxes and groups right inside each group, in the order in which they first come up."""
    children: dict[Chain, dict[str, None]] = defaultdict(dict)
    for box in boxes:
        children[chain := around[box]][box] = None
        while chain and chain[-1] not in children[chain[:-1]]:
            children[chain[:-1]][chain[-1]] = None
            chain = chain[:-1]
    return children


def _cut_into_runs(picture: Picture, around: dict[str, Chain], groups: Groups) -> None:
    """Where names give too little structure, runs of consecutive nodes stand in for scopes."""
    if all(len(inside) <= _MOST_CHILDREN for inside in _children(around, around).values()):
        return
    # In the file, constants may come first, and in an overlay removed nodes come last. Runs would feed each other.
    in_order = (picture.boxes[row].id for row in running_order(len(picture.boxes), picture.edges, picture.inputs)[0])
    runs = {}
    for chain, inside in _children(around, (box for box in in_order if box in around)).items():
        if len(inside) > _MOST_CHILDREN:
            for place, child in enumerate(inside):
                title = f"part {place // _RUN_LENGTH + 1}"
                runs[child] = run = f"{chain[-1] if chain else _GROUP} ⟨{title}⟩"
                groups.titles[run], groups.around[run] = title, chain
    for table in (around, groups.around):
        for name, chain in table.items():
            table[name] = tuple(each for link in (*chain, name) for each in (runs.get(link), link) if each)[:-1]


def fold(picture: Picture, groups: Groups, is_open: Callable[[str], bool]) -> Folded:
    closed = {chain: next((each for each in chain if not is_open(each)), "") for chain in set(groups.around.values())}
    holders = {box.id: holder for box in picture.boxes if (holder := closed.get(groups.around.get(box.id, ())))}
    folded = _gathered(Folded(picture, {}, {}), holders, groups)
    return Folded(_with_short_names(folded.picture, groups), folded.members, folded.holders)


def _with_short_names(picture: Picture, groups: Groups) -> Picture:
    """What a name loses is written once, as a caption where an edge enters its group."""
    if not groups.prefixes and not groups.titles:
        return picture
    around, boxes = groups.around, []
    captions = {chain: " › ".join(groups.titles[each] for each in chain) for chain in set(around.values())}
    for box in picture.boxes:
        if not (box.is_terminal or box.is_badge):
            chain = around.get(box.id, ())
            goes_on = any(around.get(each) == chain for each in picture.feeders.get(box.id, ()))
            name = box.name if box.is_group else groups.short_name(box.id)
            box = box._replace(name=name, caption="" if goes_on else captions.get(chain, ""))
        boxes.append(box)
    return Picture(boxes, picture.links)


def only_changes(folded: Folded, kept: Collection[str]) -> Folded:
    """Each connected stretch that is neither changed, next to a change, nor `kept`, becomes one box."""
    picture = folded.picture
    marked = {box.id for box in picture.boxes if box.mark}
    seen = marked | {folded.holders.get(name, name) for name in kept}
    seen.update(box.id for box in picture.boxes if box.is_terminal)
    for link in picture.links:
        if link.mark or link.source in marked or link.target in marked:
            seen.update((link.source, link.target))
    holders: dict[str, str] = {}
    for first in (box.id for box in picture.boxes if box.id not in seen):
        stretch = [first]
        seen.add(first)
        for box in stretch:
            found = {*picture.readers.get(box, ()), *picture.feeders.get(box, ())} - seen
            seen |= found
            stretch += found
        if len(stretch) > 1:
            holders.update(dict.fromkeys(stretch, _UNCHANGED + first))
    return _gathered(folded, holders, Groups({}, dict.fromkeys(holders.values(), "unchanged")))


def _gathered(folded: Folded, holders: Mapping[str, str], groups: Groups) -> Folded:
    if not holders:
        return folded
    members: dict[str, list[Box]] = defaultdict(list)
    places: dict[str, Box] = {}
    for box in folded.picture.boxes:
        holder = holders.get(box.id, box.id)
        places.setdefault(holder, box)
        if box.id in holders or box.id in folded.members:
            members[holder] += folded.members.get(box.id, (box,))
    marks: dict[tuple[str, str], Mark] = {}
    exits: dict[str, set[str]] = defaultdict(set)
    for link in folded.picture.links:
        ends = holders.get(link.source, link.source), holders.get(link.target, link.target)
        if ends[0] != ends[1]:
            marks[ends] = link.mark if marks.get(ends, link.mark) == link.mark else ""
            if link.source in holders:
                exits[ends[0]].add(link.source)
    last = {
        name: folded.picture.boxes[folded.picture.index[min(each)]] for name, each in exits.items() if len(each) == 1
    }
    boxes = [
        box if name == box.id else _group_box(name, groups, members[name], last.get(name))
        for name, box in places.items()
    ]
    picture = Picture(boxes, [Link(*ends, mark) for ends, mark in marks.items()])
    return Folded(picture, dict(members), {box.id: holder for holder, hidden in members.items() for box in hidden})


def _group_box(group: str, groups: Groups, members: Sequence[Box], last: Box | None) -> Box:
    """`last` is the member that all its edges leave from."""
    marks = Counter(box.mark for box in members)
    mark: Mark = "changed" if len(marks) > 1 else members[0].mark
    lines = [(", ".join(f"{count:,} {op}" if count > 1 else op for op, count in op_counts(members)[:3]), False)]
    if mark:
        signs: dict[Mark, str] = {"removed": "−", "changed": "~", "added": "+"}
        lines.append(("   ".join(f"{sign}{marks[each]:,}" for each, sign in signs.items() if marks[each]), True))
    title, name = groups.titles[group], counted(sum(not box.is_badge for box in members), "node")
    if group in groups.kinds:
        title, name, lines = groups.kinds[group], title, [(name, False)] * (len(members) > 3) + lines
    label, unknown = (last.label, last.unknown) if last else ("", None)
    return Box(group, title, name, "", tuple(lines), mark, label=label, is_group=True, unknown=unknown)


def op_counts(boxes: Iterable[Box]) -> list[tuple[str, int]]:
    return Counter(box.title for box in boxes if not box.is_badge).most_common()
