"""Which colour an op gets, in any dialect. Each is a middle tone, which shows in both themes."""

import functools
import re

_FAMILIES = (
    ("#0e9384", r".*norm.*|lrn|scale|affine_channel"),
    ("#3f74f0", r".*(conv|matmul|winograd).*|gemm|einsum|innerproduct|fullyconnected|fc|lstm|gru|rnn"),
    ("#3f9b2f", r".*pool.*|reduce.*|mean|arg_?(max|min)|top_?k.*"),
    ("#7a5af8", r".*(elu|sigmoid|swish|softmax).*|activation|silu|clip|tanh|mish|softplus|softsign"),
    ("#e2711d", r"transpose.*|permute|.*spaceto.*|.*tospace.*|buffertoimage|imagetobuffer"),
    (
        "#a1785a",
        r"(reshape|flatten|(un)?squeeze|expand|concat|split|gather|resize|shape|pad).*|.*(slice|pad)|(un)?pack|tile"
        r"|stack|crop|.*interp.*|upsample|cast",
    ),
    ("#d63a8f", r"if|loop|scan|switch|merge|.*while|.*call"),
    ("#a3acbb", r"identity|dropout|const.*|noop|stopgradient|placeholder.*"),
)
_ARITHMETIC = "#6b7a93"


@functools.cache
def family_colour(op_type: str) -> str:
    return next((colour for colour, pattern in _FAMILIES if re.fullmatch(pattern, op_type.lower())), _ARITHMETIC)
