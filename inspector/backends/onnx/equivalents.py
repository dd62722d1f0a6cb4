"""ONNX Runtime's fused ops, in terms of the standard ones."""

from inspector.graph.settings import Equivalent

_ATTENTION = {"scale": None, "is_causal": 0}
_NAMES = {"is_causal": "unidirectional", "q_num_heads": "num_heads", "interleaved": "rotary_interleaved"}

UNLISTED = {"SimplifiedLayerNormalization": Equivalent(("RMSNormalization",), {"epsilon": 1e-5})}
"""It puts this one in ONNX's own domain."""

CONTRIB = {
    "Attention MultiHeadAttention": Equivalent(("Attention",), _ATTENTION, _NAMES),
    "GroupQueryAttention": Equivalent(("Attention", "RotaryEmbedding"), {"scale": None, "interleaved": 0}, _NAMES),
    "RotaryEmbedding": Equivalent(("RotaryEmbedding",), {"interleaved": 0}),
    "EmbedLayerNormalization SkipLayerNormalization": Equivalent(("LayerNormalization",), {"epsilon": 1e-12}),
    "SkipSimplifiedLayerNormalization": Equivalent(("RMSNormalization",), {"epsilon": 1e-12}),
    "GroupNorm": Equivalent(("GroupNormalization",), {"epsilon": 1e-5}, {"num_groups": "groups"}),
    "BiasGelu Gelu": Equivalent(("Gelu",), {"approximate": "none"}),
    "FastGelu": Equivalent(("Gelu",), {"approximate": "tanh"}),
    "QuickGelu": Equivalent(("Swish",), {"alpha": 1.702}),
    "FusedConv": Equivalent(("Conv",)),
    "FusedGemm": Equivalent(("Gemm",), {"alpha": 1.0, "beta": 1.0, "transA": 0, "transB": 0}),
    "FusedMatMul": Equivalent(("MatMul",)),
}
