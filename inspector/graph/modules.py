"""The parts of the author's program that a node came from, where the file records them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import onnx_ir as ir


class Module(NamedTuple):
    """A module or a layer of the program."""

    path: str
    """Unique in the model, such as `encoder.layer.0`."""
    kind: str
    """The name of its class."""
    is_traced: bool = False
    """The file holds the module itself, and its nodes are what running it gave."""


def modules_of(node: ir.Node) -> tuple[Module, ...]:
    """The outermost first."""
    return node.meta.get("modules", ())


def set_modules(node: ir.Node, modules: Iterable[Module]) -> None:
    node.meta["modules"] = tuple(modules)


def inherit_modules(node: ir.Node, others: Iterable[ir.Node]) -> None:
    """A node that a pass makes lies where the first node that it replaces did."""
    if not modules_of(node) and (modules := next(filter(None, map(modules_of, others)), None)):
        set_modules(node, modules)


def source_line_of(node: ir.Node) -> str:
    """The place in the program, and on a second line the code there."""
    return node.meta.get("source_line", "")


def set_source_line(node: ir.Node, text: str) -> None:
    node.meta["source_line"] = text


def short_line(text: str) -> str:
    """On one line, and without the folders."""
    place, _, code = text.partition("\n")
    return ": ".join(filter(None, (re.sub(r".*[/\\]", "", place), code)))
