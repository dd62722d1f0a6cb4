"""Which colour an op gets, in any dialect."""

import functools
import re

_FAMILIES = (
    ("#0e9384", r".*Norm.*|LRN|Scale"),
    ("#2457d6", r".*(Conv|MatMul).*|Gemm|Einsum|InnerProduct|LSTM|GRU|RNN"),
    ("#3f9b2f", r".*Pool.*|Reduce.*|Mean|Arg(Max|Min)|TopK.*"),
    ("#7a5af8", r"(.*(elu|Relu|Sigmoid|Swish|oftmax).*)|Elu|Clip|Tanh|Mish|Softplus|Softsign"),
    ("#e2711d", r"Transpose|.*SpaceTo.*|.*ToSpace.*"),
    (
        "#a1785a",
        r"Reshape|Flatten|(Uns|S)queeze|Expand.*|Concat.*|Split.*|.*Slice|Gather.*|.*Pad(V2)?|(Unp|P)ack|Shape|Tile"
        r"|Resize.*|Upsample|Cast",
    ),
    ("#c11574", r"If|Loop|Scan|Switch|Merge|.*While|.*Call"),
    ("#b4bcc9", r"Identity|Dropout|Const.*|NoOp|StopGradient|Placeholder.*"),
)
_ARITHMETIC = "#5d6b82"


@functools.cache
def family_colour(op_type: str) -> str:
    return next((colour for colour, pattern in _FAMILIES if re.fullmatch(pattern, op_type)), _ARITHMETIC)
