"""PIR, the JSON encoding of Paddle 3. Lists of tensors are taken apart on reading, and built again for an excerpt."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from inspector import limits
from inspector.backends.paddle.format.pir_slots import input_slots, output_slots
from inspector.backends.paddle.format.program import Op, Program, TensorType, feed_name
from inspector.errors import InspectorError, first_line

_DTYPES = {"bool": "bool", "f16": "float16", "f32": "float32", "f64": "float64", "ui8": "uint8", "i8": "int8"}
_DTYPES |= {"i16": "int16", "i32": "int32", "i64": "int64", "c64": "complex64", "c128": "complex128"}
_ELEMENTS = {dtype: f"0.t_{short}" for short, dtype in _DTYPES.items()}
_SPECIAL_FLOATS = {"NaN": "nan", "INF": "inf", "-INF": "-inf"}
# The op that makes a new tensor instead, and how many of the inputs it takes.
_OUT_OF_PLACE = {
    "1.assign_value_": ("1.assign_value", 0),
    "1.share_data_": ("1.assign", 1),
    "1.assign_out_": ("1.assign", 1),
}
_LIST = "0.t_vec"


class PirProgram(Program):
    """A program from the JSON file of Paddle 3."""

    suffix = ".json"

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._tensors: dict[int, list[str]] = {0: []}
        self._lists: set[int] = set()
        self._stored_types: dict[str, Any] = {}
        self._parameters: dict[str, Any] = {}
        self._renamed: dict[str, str] = {}
        self._counts = Counter[str]()
        try:
            self._file = json.loads(data.decode("utf-8-sig"))
        except (ValueError, RecursionError) as error:
            raise InspectorError(f"it is not valid JSON, or it is cut short: {first_line(error)}.") from error
        try:
            if self._file["base_code"]["magic"] != "pir":
                raise KeyError("pir")
            self._read(self._file["program"]["regions"][0]["blocks"][0]["ops"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InspectorError("it is JSON, but not a valid Paddle program.") from error

    def _read(self, ops: list[Any]) -> None:
        limits.check_node_count(len(ops))
        fetches = []
        for op in ops:
            kind = op["#"]
            if kind == "p" and op["A"][3] in self._parameters:  # recurrent layers all name the same dropout state
                self._tensors[op["O"]["%"]] = [op["A"][3]]
                continue
            if kind == "p":
                self.weights.append(self._define(op["O"], op["A"][3])[0])
                self._parameters[self.weights[-1]] = op
                continue
            attributes = {str(each["N"]): _plain(each["AT"]) for each in op.get("A", ())}
            reads = [self._tensors[each["%"]] for each in op.get("I", ())]
            if kind in ("1.data", "1.feed"):
                self.inputs += self._define(op["O"][0], attributes["name"])
            elif kind == "1.fetch":
                fetches.append((int(attributes["col"]), attributes["name"], reads[0][0]))
            elif kind == "0.combine":
                self._tensors[op["O"][0]["%"]] = [name for names in reads for name in names]
                self._lists.add(op["O"][0]["%"])
            elif kind == "0.split":
                self._tensors |= {each["%"]: [name] for each, name in zip(op["O"], reads[0], strict=True)}
            elif kind == "0.slice":
                self._tensors[op["O"][0]["%"]] = [reads[0][attributes["index"]]]
            else:
                self._add(op, attributes, reads)
        for _, name, tensor in sorted(fetches):
            self._name_output(name, tensor)

    def _add(self, op: Any, attributes: dict[str, Any], reads: list[list[str]]) -> None:
        kind = op["#"].partition(".")[2].removesuffix("_")
        scope = str(attributes.pop("struct_name", "")).strip("/")
        name = f"{scope}/{kind}_{self._counts[kind]}".lstrip("/")
        self._counts[kind] += 1
        writes = [self._define(each, f"{name}.out_{index}") for index, each in enumerate(op.get("O", ()))]
        inputs = dict(zip(input_slots(kind, len(reads)), reads, strict=True))
        outputs = dict(zip(output_slots(kind, len(writes)), writes, strict=True))
        has_body = "regions" in op
        if has_body:
            outer = [name for number in _read_inside(op) for name in self._tensors.get(number, ())]
            inputs["body"] = list(dict.fromkeys(outer))
        self.ops.append(Op(name, kind, inputs, outputs, attributes, op, has_body))

    def _define(self, result: Any, name: str) -> list[str]:
        stored = result["TT"]
        self._lists.update([result["%"]] if stored["#"] == _LIST else [])
        named = {f"{name}_{i}": each for i, each in enumerate(stored["D"])} if stored["#"] == _LIST else {name: stored}
        for each, kind in named.items():
            self._claim(each, kind)
        self._tensors[result["%"]] = list(named)
        return list(named)

    def _claim(self, name: str, kind: Any) -> None:
        if not isinstance(name, str) or name in self._stored_types:
            raise InspectorError(f"{name} is not a name that one tensor alone has.")
        self._stored_types[name] = kind
        if kind["#"] == "0.t_dtensor":
            element, dims = kind["D"][:2]
            self.types[name] = TensorType(_DTYPES.get(element["#"].removeprefix("0.t_")), tuple(map(int, dims)))

    def _name_output(self, name: str, tensor: str) -> None:
        """An output has the name of its fetch op, so a tensor that has a name already is copied."""
        self.outputs.append(name)
        if name == tensor:
            return
        self._claim(name, self._stored_types[tensor])
        if tensor in (*self._renamed, *self.inputs, *self.weights):
            source = self._renamed.get(tensor, tensor)
            copy = {"#": "1.assign", "A": [], "I": [{"%": 0}], "O": [{"TT": self._stored_types[tensor]}], "OA": []}
            self.ops.append(Op(f"{name}/fetch", "assign", {"X": [source]}, {"Out": [name]}, {}, copy))
            return
        self._renamed[tensor] = name
        for op in self.ops:
            for names in (*op.inputs.values(), *op.outputs.values()):
                names[:] = [name if each == tensor else each for each in names]

    def excerpt(self, ops: Sequence[Op], fed: Mapping[str, TensorType], fetch: Sequence[str]) -> bytes:
        numbers, types = dict[str, int](), dict(self._stored_types)
        fresh = itertools.count(1)

        def define(name: str) -> dict[str, Any]:
            numbers[name] = next(fresh)
            return {"%": numbers[name], "TT": types[name]}

        written = [op | {"O": define(name)} for name, op in self._parameters.items()]
        for name, (dtype, dims) in fed.items():
            types[feed_name(name)] = {"#": "0.t_dtensor", "D": [{"#": _ELEMENTS[str(dtype)]}, dims, "NCHW", [], 0]}
            settings = {
                "name": ("0.a_str", feed_name(name)),
                "shape": ("1.a_intarray", dims),
                "dtype": ("1.a_dtype", dtype),
                "place": ("1.a_place", (0, 0, "")),
            }
            written.append(_op("1.data", [], [define(feed_name(name))], settings))
        for op in ops:
            inputs, outputs, splits = [], [], []
            for stored, names in zip(op.stored["I"], op.inputs.values(), strict=True):
                names = [feed_name(name) if name in fed else name for name in names]
                read = [numbers[name] for name in names]
                if stored["%"] in self._lists:
                    joined: Any = {"%": next(fresh), "TT": {"#": _LIST, "D": [types[name] for name in names]}}
                    written.append(_op("0.combine", read, [joined], {}))
                    read = [joined["%"]]
                inputs.append({"%": read[0] if read else 0})
            for stored, names in zip(op.stored["O"], op.outputs.values(), strict=True):
                if stored["TT"]["#"] == _LIST:
                    outputs.append({"%": next(fresh), "TT": stored["TT"]})
                    splits.append(_op("0.split", [outputs[-1]["%"]], list(map(define, names)), {}))
                else:
                    outputs.append(define(names[0]))
            # An op that works in place would overwrite a tensor that is yet to be fetched.
            kind, count = _OUT_OF_PLACE.get(op.stored["#"], (op.stored["#"].removesuffix("_"), len(inputs)))
            written += [op.stored | {"#": kind, "I": inputs[:count], "O": outputs}, *splits]
        for column, name in enumerate(fetch):
            result = {"%": next(fresh), "TT": types[name]}
            label = {"name": ("0.a_str", f"fetch@{column}"), "col": ("0.a_i32", column)}
            written.append(_op("1.fetch", [numbers[name]], [result], label))
        program = {"regions": [{"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": written}]}]}
        return json.dumps({"base_code": self._file["base_code"], "program": program}).encode()


def _op(kind: str, inputs: list[int], outputs: list[Any], settings: Mapping[str, tuple[str, Any]]) -> dict[str, Any]:
    attributes = [{"N": name, "AT": {"#": tag, "D": value}} for name, (tag, value) in settings.items()]
    return {"#": kind, "A": attributes, "I": [{"%": number} for number in inputs], "O": outputs, "OA": []}


def _plain(attribute: Any) -> Any:
    if "VD" in attribute:  # JSON has no words for these
        return float(_SPECIAL_FLOATS[attribute["VD"]])
    value = attribute.get("D")
    if attribute["#"] == "0.a_array":
        return [_plain(item) for item in value]
    return value[-1] if attribute["#"] == "1.a_scalar" else value


def _read_inside(op: Any) -> Iterator[int]:
    for region in op.get("regions", ()):
        for inner in (inner for block in region["blocks"] for inner in block["ops"]):
            yield from (each["%"] for each in inner.get("I", ()))
            yield from _read_inside(inner)
