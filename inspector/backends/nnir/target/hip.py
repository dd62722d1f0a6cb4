"""What a graph needs that MIVisionX's OpenCL back end has, and its default one, HIP, lacks."""

from collections import defaultdict

from inspector.backends.nnir import format as nnir

_RUN = 4
"""HIP's permute copies this many neighbouring values at a time."""
_NAMED = 3


def hip_limits(graph: nnir.Graph) -> list[str]:
    """A sentence for each kind of node."""
    found = defaultdict[str, list[str]](list)
    for node in graph.nodes:
        if node.op in ("crop", "slice"):
            found[f"has no {node.op}"].append(node.outputs[0])
        elif node.op == "permute" and (
            node.attributes["order"][3] != 3 or graph.tensors[node.outputs[0]].shape[3] % _RUN
        ):
            found[f"permutes wrongly unless the last axis stays last and is a multiple of {_RUN}"].append(
                node.outputs[0]
            )
    return [
        f"Build MIVisionX for OpenCL to run this: HIP, its default back end, {lack} ({_listed(names)})"
        for lack, names in found.items()
    ]


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else "")
