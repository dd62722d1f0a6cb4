"""PaddlePaddle's files: the two encodings of a program, and its parameters."""

from inspector.formats.paddle.desc import DescProgram
from inspector.formats.paddle.pir import PirProgram
from inspector.formats.paddle.program import Program


def decode_program(data: bytes, is_json: bool) -> Program:
    return PirProgram(data) if is_json else DescProgram(data)
