"""The text of a .param file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspector.backends.ncnn.layers import setting_name
from inspector.errors import InspectorError

_MAGIC, _FIRST_ARRAY = "7767517", -23300
_SETTING = re.compile(r"""(-?\d+)=("[^"]*"|\S+)""")
_MOST_SETTINGS = 32


@dataclass(frozen=True, eq=False)
class Layer:
    """One line of the file."""

    type: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    settings: dict[str, Any]
    texts: dict[str, str]
    """Each setting as it is written."""

    def line(self, without: str = "") -> str:
        counts, texts = (len(self.inputs), len(self.outputs)), (v for k, v in self.texts.items() if k != without)
        return " ".join([self.type, self.name, *map(str, counts), *self.inputs, *self.outputs, *texts])


def load(path: Path) -> list[Layer]:
    """In running order."""
    lines = list(filter(str.strip, path.read_text("utf-8-sig", "replace").splitlines()))
    if not lines or lines[0].strip() != _MAGIC:
        raise InspectorError(f"it is not an ncnn model in text form, which starts with {_MAGIC}.")
    try:
        count, layers = int(lines[1].split()[0]), list(map(_layer, lines[2:]))
    except (ValueError, IndexError) as error:
        raise InspectorError("it is an ncnn model that is damaged.") from error
    if any(each.type == "pnnx.Input" for each in layers):
        raise InspectorError("it is pnnx's own graph. Open the .ncnn.param beside it.")
    if count != len(layers):
        raise InspectorError(f"it says that it has {count:,} layers, and it has {len(layers):,}.")
    return layers


def text_of(lines: list[str]) -> str:
    blobs = sum(int(line.split()[3]) for line in lines)
    return "\n".join([_MAGIC, f"{len(lines)} {blobs}", *lines, ""])


def _layer(line: str) -> Layer:
    layer_type, name, reads, writes, *words = line.split()
    first, last = int(reads), int(reads) + int(writes)
    if not 0 <= first <= last <= len(words):
        raise ValueError(line)
    settings, texts = dict[str, Any](), dict[str, str]()
    for match in _SETTING.finditer(" ".join(words[last:])):
        is_counted = (key := int(match[1])) <= _FIRST_ARRAY  # such an array starts with its length
        if not 0 <= (key := _FIRST_ARRAY - key if is_counted else key) < _MOST_SETTINGS:
            raise ValueError(line)
        setting, value = setting_name(layer_type, key), _parsed(match[2])
        texts[setting], settings[setting] = (
            match[0],
            value[1:] if is_counted else value if "," in match[2] else value[0],
        )
    return Layer(layer_type, name, tuple(words[:first]), tuple(words[first:last]), settings, texts)


def _parsed(text: str) -> list[Any]:
    if re.match(r'["A-Za-z]', text) and not text.startswith("inf"):
        return [text.strip('"')]
    items = list(filter(None, text.split(",")))
    return [float(each) if re.search("[.eE]|inf", text) else int(each) for each in items]
