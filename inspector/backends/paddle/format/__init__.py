"""PaddlePaddle's files: the two encodings of a program, and its parameters."""

from inspector.backends.paddle.format.desc import DescProgram
from inspector.backends.paddle.format.pir import PirProgram
from inspector.backends.paddle.format.program import Program


def decode_program(data: bytes, is_json: bool) -> Program:
    return PirProgram(data) if is_json else DescProgram(data)
