"""By the id of a cause, how to get a right file from the tools that write ONNX."""

ADVICE = {
    "baked-shape": "In torch.onnx.export, list that axis in dynamic_shapes, and do not turn a size into a Python int",
    "gelu-approximation": (
        "Check the layer's approximate argument, and leave enable_gelu_approximation off in ONNX Runtime's optimiser"
    ),
    "linear-before-reset": "PyTorch's GRU needs linear_before_reset 1, and so does Keras's with reset_after",
    "mask-dropped": "Export with a mask among the example inputs, and with some padding in it",
    "mask-inverted": "True keeps a key in ONNX and scaled_dot_product_attention, and hides it in MultiheadAttention",
    "output-missing": "Return it from forward in PyTorch, or list it in tf2onnx's --outputs",
    "traced-branch": "A trace keeps only the example input's branch, so use torch.cond or torch.jit.script",
}
