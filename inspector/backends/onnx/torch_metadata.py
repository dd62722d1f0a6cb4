"""What PyTorch's exporter notes on each node: the modules that it lies in, and the line that made it."""

import functools
import re

import onnx_ir as ir

from inspector.graph.modules import Module, set_modules, set_source_line
from inspector.graph.nodes import all_nodes

DEEPEST = 24
_IN_TORCH = re.compile(r"[/\\]torch[/\\]")
_FRAME = re.compile(r'^ *File "([^"\n]*)", line (\d+), in (.*)(?:\n(?! *File ")(.*))?', re.MULTILINE)


def read_torch_metadata(graph: ir.Graph) -> None:
    for node in all_nodes(graph):
        if namespace := node.metadata_props.get("namespace"):
            set_modules(node, _modules(namespace.rpartition("/")[0]))  # its last part is the op itself
        if line := source_line_in(node.metadata_props.get("pkg.torch.onnx.stack_trace", "")):
            set_source_line(node, line)


@functools.lru_cache(1024)
def source_line_in(trace: str) -> str:
    """The author's line, not nn.Linear's."""
    if not (frames := _FRAME.findall(trace)):
        return ""
    file, line, function, code = ([frame for frame in frames if not _IN_TORCH.search(frame[0])] or frames)[-1]
    return f"{file}:{line}, in {function}\n{code.strip()}".strip()


@functools.lru_cache(1024)
def _modules(namespace: str) -> tuple[Module, ...]:
    """From such as ": Net/head: Head/head.fc: torch.nn.Linear". The model has no path, and a placeholder no class."""
    parts = (part.partition(": ") for part in namespace.split("/")[:DEEPEST])
    named = {path: kind.rpartition(".")[2] for path, _, kind in parts if path and kind}
    return tuple(Module(path, kind) for path, kind in named.items() if not path.startswith("_empty_nn_module_stack"))
