"""ProgramDesc, the protobuf encoding of .pdmodel and __model__."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from google.protobuf.message import DecodeError

from inspector import limits
from inspector.backends.paddle.format import schema
from inspector.backends.paddle.format.program import BY_PRODUCTS, Op, Program, Slots, TensorType, feed_name
from inspector.errors import InspectorError

_DTYPE_NUMBERS = {name: number for number, name in schema.DTYPES.items()}


class DescProgram(Program):
    """A program from a .pdmodel file."""

    suffix = ".pdmodel"

    def __init__(self, data: bytes) -> None:
        super().__init__()
        try:
            self._desc = schema.ProgramDesc.FromString(data)
        except DecodeError as error:
            raise InspectorError("it is not a Paddle program, or it is cut short.") from error
        if not self._desc.blocks or not self._desc.blocks[0].ops or not all(op.type for op in self._desc.blocks[0].ops):
            raise InspectorError("it is not a Paddle program: it holds no valid ops.")
        block = self._desc.blocks[0]
        limits.check_node_count(len(block.ops))
        self._variables = {each.name: each for body in reversed(self._desc.blocks) for each in body.vars}
        for name, variable in self._variables.items():
            if variable.type.type == schema.DENSE_TENSOR:
                tensor = variable.type.dense.tensor
                self.types[name] = TensorType(schema.DTYPES.get(tensor.data_type), tuple(tensor.dims))
                self.weights += [name] if variable.persistable else []
        self.inputs = _by_column([(op, _names(op.outputs)) for op in block.ops if op.type == "feed"])
        self._given = {*self.inputs, *self.weights}
        self._current = {name: name for name in self._given}
        self._writes_left = Counter(name for op in block.ops for name in _names(op.outputs))
        fetches, counts = [], Counter[str]()
        for op in block.ops:
            if op.type == "fetch":
                fetches.append((op, self._read(_names(op.inputs), "fetch")))
            elif op.type != "feed":
                self._add(op, f"{op.type}_{counts[op.type]}")
                counts[op.type] += 1
        self.outputs = _by_column(fetches)

    def _add(self, op: Any, name: str) -> None:
        inputs = {slot.parameter: self._read(slot.arguments, name) for slot in op.inputs}
        attributes, has_body = {}, False
        for attr in op.attrs:
            field = schema.ATTRIBUTE_FIELDS.get(attr.type, "")
            has_body |= field.startswith("block")
            if field.startswith("var"):  # a setting that is computed is an input like any other
                inputs[attr.name] = self._read([attr.var_name] if field == "var_name" else attr.vars_name, name)
            elif field:
                attributes[attr.name] = _plain(getattr(attr, field))
        outputs: Slots = {}
        for slot in op.outputs:
            # A batch norm claims to write its stored statistics, which it only does in training.
            if slot.parameter not in BY_PRODUCTS or self._given.isdisjoint(slot.arguments):
                outputs[slot.parameter] = [self._write(each) for each in slot.arguments]
        self.ops.append(Op(name, op.type, inputs, outputs, attributes, op, has_body))

    def _read(self, variables: Sequence[str], reader: str) -> list[str]:
        for variable in variables:
            if variable not in self._current:
                raise InspectorError(f"{reader} reads {variable}, which nothing produces.")
        return [self._current[variable] for variable in variables]

    def _write(self, variable: str) -> str:
        """A variable may be written many times. Its last value keeps the name."""
        self._writes_left[variable] -= 1
        name = variable
        if self._writes_left[variable] or variable in self._given:
            name = f"{variable}@{len(self.ops)}"
            while name in self._variables:
                name += "'"
            self._variables[name] = self._variables.get(variable)
            if variable in self.types:
                self.types[name] = self.types[variable]
        self._current[variable] = name
        return name

    def excerpt(self, ops: Sequence[Op], fed: Mapping[str, TensorType], fetch: Sequence[str]) -> bytes:
        desc = schema.ProgramDesc()
        desc.CopyFrom(self._desc)
        del desc.blocks[:]
        block, weights = desc.blocks.add(idx=0, parent_idx=-1), set(self.weights)
        for name, kind in (("feed", schema.FEED_MINIBATCH), ("fetch", schema.FETCH_LIST)):
            block.vars.add(name=name, persistable=True).type.type = kind
        for name in dict.fromkeys([*self.weights, *(name for op in ops for name in op.writes)]):
            if (variable := self._variables.get(name)) is not None:
                block.vars.add(name=name, type=variable.type, persistable=name in weights)
        for column, (name, (dtype, dims)) in enumerate(fed.items()):
            tensor = {"data_type": _DTYPE_NUMBERS[str(dtype)], "dims": dims}
            block.vars.add(name=feed_name(name), type={"type": schema.DENSE_TENSOR, "dense": {"tensor": tensor}})
            _add_end(block, "feed", "feed", feed_name(name), column)
        for op in ops:
            block.ops.append(op.stored)
            inputs = {role: [feed_name(n) if n in fed else n for n in names] for role, names in op.inputs.items()}
            _rename(block.ops[-1], inputs, op.outputs)
        for column, name in enumerate(fetch):
            _add_end(block, "fetch", name, "fetch", column)
        return desc.SerializeToString()


def _names(slots: Sequence[Any]) -> list[str]:
    return [name for slot in slots for name in slot.arguments]


def _by_column(ends: list[tuple[Any, list[str]]]) -> list[str]:
    ends = sorted(ends, key=lambda end: next((attr.i for attr in end[0].attrs if attr.name == "col"), 0))
    return list(dict.fromkeys(name for _, names in ends for name in names))


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):  # a call stack has the paths of the author's machine, in its encoding
        return value.decode(errors="replace")
    if isinstance(value, int | float | str):
        return value
    if hasattr(value, "DESCRIPTOR"):
        return {1: value.b, 2: value.i}.get(value.type, value.r)
    return [_plain(item) for item in value]


def _rename(op: Any, inputs: Slots, outputs: Slots) -> None:
    for slots, names in ((op.inputs, inputs), (op.outputs, outputs)):
        for slot in slots:
            slot.arguments[:] = names.get(slot.parameter, list(slot.arguments))
    for attr in op.attrs:
        if attr.HasField("var_name") and attr.name in inputs:
            attr.var_name = inputs[attr.name][0]
        elif attr.vars_name and attr.name in inputs:
            attr.vars_name[:] = inputs[attr.name]


def _add_end(block: Any, kind: str, source: str, result: str, column: int) -> None:
    block.ops.add(
        type=kind,
        inputs=[{"parameter": "X", "arguments": [source]}],
        outputs=[{"parameter": "Out", "arguments": [result]}],
        attrs=[{"name": "col", "type": 0, "i": column}],
    )
