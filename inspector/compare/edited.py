"""What edits by hand mean for a comparison."""

from dataclasses import replace

import onnx_ir as ir

from inspector.compare.feeds import Feed
from inspector.compare.pairing.pairs import ends_of
from inspector.compare.reference import Reference
from inspector.conversion.steps import Step
from inspector.errors import InspectorError
from inspector.graph.nodes import dims, name_of, shape_text
from inspector.graph.permutations import inverse, permute


def feed_that_fits(feed: Feed, source: ir.Graph, edited: ir.Graph) -> Feed:
    """Random data or an image takes the sizes that the user has fixed since the source."""
    usual, ends, shapes = feed.input_shapes(source), ends_of(edited).inputs, dict(feed.shapes)
    for value in edited.inputs:
        (name, axes), fixed = ends[name_of(value)], dims(value)
        if name in usual and fixed is not None and len(fixed) == len(usual[name]):
            sizes = zip(permute(fixed, inverse(axes)) if axes else fixed, usual[name], strict=True)
            if (shape := tuple(dim if isinstance(dim, int) else size for dim, size in sizes)) != tuple(usual[name]):
                shapes[name] = shape
    return replace(feed, shapes=shapes)


def check_inputs_fit(reference: Reference, edited: ir.Graph) -> None:
    """No feed can be derived from the size that the user gives an inner tensor, and a file has sizes of its own."""
    ends = ends_of(edited).inputs
    for value in edited.inputs:
        (name, axes), fixed = ends[name_of(value)], dims(value) or ()
        if (array := reference.load(name)) is not None and array.ndim == len(fixed):
            shape = permute(array.shape, axes) if axes else array.shape
            if any(isinstance(dim, int) and dim != size for dim, size in zip(fixed, shape, strict=True)):
                sizes = (
                    f"{value.name} is fixed at {shape_text(fixed)}, and on {reference.feed} it is {shape_text(shape)}"
                )
                raise InspectorError(f"Cannot compare: {sizes}. Choose inputs that fit (Compare > Inputs, or --feed).")


def doubt_about(step: Step) -> str | None:
    """A comparison sees an If or a Loop from outside, so it cannot tell whether an edit in it was run."""
    name = (step.action.settings or {}).get("node") if step.action else None
    if name is None or step.previous is None or step.previous.nodes[name].graph is step.previous.model.graph:
        return None
    return f"The edit of {name} changed no result, but it is in a body that this input may not have run"
