"""The ops that a reference run allows. A model may come from a stranger, and a program can do more than arithmetic."""

import re
from collections.abc import Collection

from inspector.backends.paddle.format.program import Op

# Paddle does not mark the ops that touch files, the network or Python, so the harmless ones are listed instead.
_ARITHMETIC = re.compile(
    r"addmm|affine_grid|allclose|am(ax|in)|anchor_generator|argsort|atan2|bilinear|bincount|bitwise_(and|not|or|xor)"
    r"|box_(clip|coder)|crop(_tensor)?|cross|cum(max|min|prod)|deformable_conv(_v1)?|(density_)?prior_box|diag(_v2|onal)?"
    r"|digamma|(collect|distribute)_fpn_proposals|dist|dot|einsum|erfinv|expm1|eye|fold|frobenius_norm"
    r"|generate_proposals(_v2)?|grid_sampler?|(hard|soft|tanh)_?shrink|im2sequence|increment|index_(add|put|sample)"
    r"|inverse|is(close|finite|inf|nan)(_v2)?|kron|kthvalue|lgamma|linspace|log(10|1p|2|it|sigmoid|sumexp)"
    r"|masked_(fill|select)|(matrix_|multiclass_)?nms[23]?|maxout|meshgrid|mv|nonzero|numel"
    r"|one_hot(_v2)?|pixel_unshuffle|(put|take)_along_axis|(de)?quantize_linear|fake_\w*quantize_\w+|repeat_interleave"
    r"|(ps)?roi_(align|pool)|scatter(_nd_add)?|searchsorted|set_value(_with_tensor)?|size|stanh|temporal_shift"
    r"|thresholded_relu|tri(l|u|l_triu)|trunc|unfold|unique|unpool|where_index|yolo_box"
)


def why_not_run(op: Op, convertible: Collection[str]) -> str | None:
    if op.has_body:
        return f"{op.type} holds a program of its own, which is never run"
    if op.type in convertible or _ARITHMETIC.fullmatch(op.type):
        return None
    return f"{op.type} is not known to be plain arithmetic, so it is never run"
