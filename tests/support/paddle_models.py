"""Small Paddle models, and what Paddle computes for them. Run as a script, since an encoding is chosen on import.

A case is an expression over `x`. In its `dynamic` variant, the batch and the sides of `x` are unknown.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

SUFFIXES = {"desc": ".pdmodel", "pir": ".json"}
SHAPE = (2, 4, 7, 10)

BOTH_SHAPES = {
    "conv": "[nn.Conv2D(4, 6, (3, 2), (2, 1), [1, 0, 2, 1], (1, 2), 2)(x), nn.Conv2D(4, 4, 3, groups=4)(x)]",
    "conv_same": "[nn.Conv2D(4, 3, k, s, p)(x) for k, s, p in [(3, 2, 'SAME'), (2, 3, 'SAME'), (3, 1, 'VALID')]]",
    "conv_transpose": "nn.Conv2DTranspose(4, 6, (3, 2), 2, [1, 0], [1, 0], groups=2)(x)",
    "channels_last": "F.max_pool2d(nn.BatchNorm2D(3, data_format='NHWC')(nn.Conv2D(4, 3, 2, data_format='NHWC')"
    "(x.transpose([0, 2, 3, 1]))), 2, data_format='NHWC')",
    "pools": "[F.max_pool2d(x, 3, 2, 1, ceil_mode=c) for c in (False, True)] + [F.max_pool2d(x, 3, 2, 'SAME')]"
    "+ [F.avg_pool2d(x, 3, 2, 1, ceil_mode=c, exclusive=e) for c in (False, True) for e in (False, True)]",
    "lopsided_averages": "[F.avg_pool2d(x, 3, 2, p, ceil_mode=c, exclusive=False) for c in (False, True)"
    "for p in ('SAME', [0, 1, 2, 0], [1, 2, 2, 1])]",
    "pool_wider_than_input": "[F.max_pool2d(x, (8, 2), 2), F.avg_pool2d(x, (8, 2), 2)]",
    "adaptive_pools": "[F.adaptive_avg_pool2d(x, size) for size in (1, (3, 4), (1, 5), (9, 2))]",
    "adaptive_max_pools": "[F.adaptive_max_pool2d(x, size) for size in (1, (3, 4))]",
    "nearest": "[F.interpolate(x, **how) for how in (dict(scale_factor=2), dict(scale_factor=[1.5, 0.7]),"
    "dict(size=[9, 13]))]",
    "bilinear": "[F.interpolate(x, mode='bilinear', align_corners=c, align_mode=m, **how) for c, m in "
    "[(True, 0), (False, 0), (False, 1)] for how in (dict(scale_factor=1.7), dict(size=[5, 13]), dict(size=[1, 4]))]",
    "bicubic": "[F.interpolate(x, size, mode='bicubic', align_corners=c) for c in (False, True)"
    "for size in ([9, 13], [1, 5])]",
    "computed_size": "F.interpolate(x, paddle.shape(x)[2:] * 2, mode='bilinear')",
    "reshapes": "[x.reshape([0, -1, 2]), x.flatten(1), x.flatten(2), x.flatten(0, 1), x.flatten(1, 2),"
    "x.reshape([paddle.shape(x)[0], 2, -1, paddle.shape(x)[3]]), x.unsqueeze([1, -1, 0]).squeeze([0, -1])]",
    "slices": "[x[:, 1:3, -4:], x[:, -1], x[0, :, 2], x[:, :, ::2, 1::3], x[:, ::-1], x[:, :, 5:1:-2],"
    "x[:, :, : paddle.shape(x)[2] - 2], x.flip([1, 3])]",
    "splits": "[*x.split(2, 1), *x.split([2, -1, 1], -1), *x.unbind(1), *paddle.unstack(x, 1)]",
    "joins": "[paddle.concat([x, x * 2], -1), paddle.stack([x, x + 1], 2), paddle.add_n([x, x * x])]",
    "repeats": "[x.tile([2, 1]), x.tile([2, 1, 1, 1, 2]), x[:, :1].expand([3, -1, 5, -1, -1]), x[:, :1].expand_as(x)]",
    "roll": "[x.roll([2, -3], [2, 3]), x.roll(5)]",
    "shuffles": "[F.channel_shuffle(x.tile([1, 3, 1, 1]) * w(12, 1, 1), 3), F.pixel_shuffle(x, 2)]",
    "pads": "[F.pad(x, [1, 2, 3, 0], mode, 1.5) for mode in ('constant', 'reflect', 'replicate')]"
    "+ [F.pad(x, [0, 1, 2, 0, 0, 0, 1, 3], value=2.0), F.pad(x, [1, 2, 3, 0], data_format='NHWC')]",
    "norms": "[nn.InstanceNorm2D(4, 0.1)(x), nn.GroupNorm(2, 4, 0.1)(x), F.normalize(x, axis=1)]",
    "fills": "[paddle.full_like(x, 2.5) + x, paddle.full([paddle.shape(x)[0], 3], 7, 'int64'), paddle.ones([10]) * x,"
    "paddle.arange(1, paddle.shape(x)[3], 2), x + paddle.assign(np.arange(10, dtype='f')), paddle.assign(x)]",
    "lstm": "flat(nn.LSTM(4, 5, 2, 'bidirect')(x.mean(2).transpose([0, 2, 1])))",
}
STATIC = {
    "activations": "[f(x * 4) for f in (F.relu, F.relu6, F.sigmoid, F.tanh, F.softsign, F.hardswish, F.hardsigmoid,"
    "F.swish, F.silu, F.gelu, F.mish, F.selu, F.softplus, F.hardtanh, F.log_softmax)]",
    "activation_settings": "[F.leaky_relu(x, 0.3), F.elu(x, 0.7), F.celu(x, 0.7), F.gelu(x, True), F.softmax(x, 1),"
    "F.softplus(x, 2, 1), x.clip(-0.5, 0.2), x.clip(min=0.1), F.prelu(x, w(4)), F.prelu(x, w(1)),"
    "F.prelu(x, w(10), 'NHWC'), F.hardsigmoid(x, 0.2, 0.4)]",
    "saturated": "F.sigmoid(x - 20) + 1",
    "dropout": "[F.dropout(x, 0.3, training=False, mode=m) + 1 for m in ('upscale_in_train', 'downscale_in_infer')]",
    "unary": "[getattr(paddle, f)(x.sigmoid()) for f in 'abs acos asin atan ceil cos cosh erf exp floor log reciprocal"
    " sign sin sinh sqrt tan square rsqrt'.split()]",
    "binary": "[getattr(paddle, f)(x, w(7, 1)) for f in 'add subtract multiply divide maximum minimum remainder equal"
    " not_equal greater_than greater_equal less_than less_equal'.split()] + [x.abs() ** w(10), x**3]",
    "integers": "[f((x * 9).cast('int32'), paddle.full([1], -4, 'int32')) for f in (paddle.floor_divide, paddle.mod)]",
    "logic": "[f(x > 0, x < 1) for f in (paddle.logical_and, paddle.logical_or, paddle.logical_xor)]"
    "+ [paddle.logical_not(x > 0), paddle.where(x > 0, x, x * 3), (x > -1).all(1), (x > 1).any([2, 3]),"
    "(x > 0).sum(1)]",
    "scale": "[paddle.scale(x, 2, 3), paddle.scale(x, 2, 3, False), paddle.scale(x, w(1), 1)]",
    "reductions": "[f(x, *how) for f in (paddle.mean, paddle.max, paddle.min) for how in ([], [[1, -1], True])]"
    "+ [x.sum(2), x.abs().sum(), x.prod(1), x.cumsum(2), x.cumsum(), paddle.linalg.norm(x, 1, 2)]",
    "search": "[x.argmax(1), x.argmin(-1, True, 'int32'), x.argmax(), *x.topk(3), *x.topk(2, 1, False)]",
    "gathers": "[x.gather(ints([3, 0]), 2), x.index_select(ints([1, 1]), 1), x.gather_nd(ints([[1, 2], [0, 3]])),"
    "nn.Embedding(4, 3, padding_idx=2)(x.argmax(1))]",
    "products": "[nn.Linear(10, 3)(x), paddle.matmul(x, w(3, 10), False, True), paddle.matmul(x, x, True),"
    "paddle.bmm(x[0], w(4, 10, 2))]",
    "layer_norm": "[nn.LayerNorm(10, 1e-3)(x), nn.LayerNorm([7, 10])(x), F.layer_norm(x, [10])]",
    "volumes": "F.avg_pool3d(nn.Conv3DTranspose(3, 2, 2, 2)(nn.Conv3D(1, 3, (2, 3, 2))(x.unsqueeze(1))), 2, 1)",
    "output_size": "nn.Conv2DTranspose(4, 2, 3, 2, 1)(x, output_size=[14, 19])",
    "nearest_borders": "[F.interpolate(x.tile([1, 1, 2, 2]), [n, n + 1]) for n in (26, 46, 82, 94, 110)]"
    "+ [F.interpolate(x.tile([1, 1, 2, 9]), scale_factor=s) for s in (0.7, 1.1, 1.7)]",
    "gru": "flat(nn.GRU(10, 5, 2)(x[0])) + flat(nn.SimpleRNN(10, 3, activation='relu', direction='bidirect')(x[0]))",
    "rnn_lengths": "flat(nn.LSTM(10, 5, direction='bidirect')(x[0], sequence_length=ints([7, 2, 5, 1])))",
    "foldable": "[F.relu(nn.BatchNorm2D(3, epsilon=1e-3)(nn.Conv2D(4, 3, 3)(y))) + nn.BatchNorm2D(3, epsilon=3e-4)"
    "(nn.Conv2D(4, 3, 3, bias_attr=False)(y)) for y in [F.relu(nn.BatchNorm2D(4)(x))]]"
    "+ [nn.BatchNorm1D(5, epsilon=7e-4)(nn.Linear(280, 5)(x.flatten(1)))]",
}
# Ops that today's layers no longer write.
DESC_ONLY = {
    "old_activations": "[op(f, dict(X=x * 4)) for f in 'relu6 sigmoid tanh hard_swish hard_sigmoid swish silu gelu"
    " mish selu softplus brelu log_softmax leaky_relu elu softmax exp square'.split()] + [x.clip(-0.5, 0.2),"
    "F.prelu(x, w(4)), op('pow', dict(X=x), factor=3.0)]",
    "old_saturated": "op('sigmoid', dict(X=x - 20)) + 1",
    "old_binary": "[op(f'elementwise_{f}', dict(X=x * x, Y=w(7, 1))) for f in 'add div max min pow mod'.split()]",
    "old_reductions": "[op(f'reduce_{f}', dict(X=x), dim=[1, -1], keep_dim=k) for f in ('sum', 'mean', 'max', 'min')"
    "for k in (False, True)] + [op('reduce_max', dict(X=x), reduce_all=True), op('arg_max', dict(X=x), axis=1),"
    "op('top_k_v2', dict(X=x), 'Out Indices', k=2, axis=2)]",
    "old_repeats": "[op('tile', dict(X=x), repeat_times=[2, 1]), op('roll', dict(X=x), shifts=[2, -3], axis=[2, 3]),"
    "op('expand_v2', dict(X=x[:, :1]), shape=[3, -1, 5, -1, -1]), op('gather', dict(X=x, Index=ints([3, 0])), axis=2),"
    "op('matmul_v2', dict(X=x, Y=w(3, 10)), trans_y=True), nn.InstanceNorm2D(4)(x), nn.GroupNorm(2, 4)(x)]",
    "axis_broadcast": "[op('elementwise_sub', dict(X=x, Y=w(4, 7)), axis=1), op('elementwise_mul', dict(X=w(4), Y=x),"
    "axis=1)]",
    "old_products": "[op('mul', dict(X=x, Y=w(70, 3)), x_num_col_dims=2), op('mul', dict(X=x, Y=w(28, 10, 3, 2)),"
    "y_num_col_dims=2), op('matmul', dict(X=x, Y=w(3, 10)), transpose_Y=True, alpha=0.5)]",
    "fc": "op('fc', dict(Input=x, W=w(280, 3), Bias=w(3)), activation_type='relu')",
    "old_norms": "[op('affine_channel', dict(X=x, Scale=w(4), Bias=w(4)), data_layout='NCHW'),"
    "op('lrn', dict(X=x), 'Out MidOut', n=3,"
    "alpha=0.3, k=1.5), op('norm', dict(X=x), 'Out Norm', axis=1, epsilon=0.1)]",
    "old_shapes": "[op('flatten2', dict(X=x), 'Out XShape', axis=2), op('shuffle_channel', dict(X=x), group=2),"
    "op('expand', dict(X=x), expand_times=[1, 2, 1, 3]), op('top_k', dict(X=x), 'Out Indices', k=2),"
    "op('fill_constant_batch_size_like', dict(Input=x), shape=[-1, 3], value=2.0, dtype=5), op('mean', dict(X=x))]",
    "old_pools": "[op('pool2d', dict(X=x), pooling_type='avg', ksize=[3, 4], adaptive=True),"
    "op('pool2d', dict(X=x), pooling_type='avg', ksize=[2, 2], paddings=[1, 1], global_pooling=True)]",
    "old_interp": "[op(f'{m}_interp', dict(X=x), interp_method=m, scale=1.7, align_corners=c, align_mode=0)"
    "for m in ('nearest', 'bilinear') for c in (False, True)]",
}
# Dynamic models, each of which is run at all of SIDES.
SIDES = [(26, 14), (1, 2), (2, 1), (3, 5), (4, 9), (5, 3), (6, 6), (7, 10), (10, 41), (22, 82), (47, 30), (90, 13)]
AT_MANY_SIZES = {
    "nearest_sizes": "[F.interpolate(x, size) for size in ([22, 82], [1, 5], [46, 94], paddle.shape(x)[2:] * 3 - 1)]",
    "nearest_scales": "[F.interpolate(x, scale_factor=s) for s in (2, 3, 1.1, [1.1, 2.6], [41, 1], 1.7, 1.3, 2.2)]",
    "nearest_shrinks": "[F.interpolate(x, scale_factor=s) for s in (0.7, 0.3, [0.6, 0.9])]",
    "bicubic_sizes": "[F.interpolate(x, size, mode='bicubic', align_corners=c) for c in (False, True)"
    "for size in ([1, 5], [4, 1], [1, 1], [6, 7], (paddle.shape(x)[2:] + 1) // 2)]",
    "smooth_scales": "[F.interpolate(x, scale_factor=s, mode=m, align_corners=c, align_mode=a) for s in (1.1, [1.1, 2])"
    "for m, c, a in [('bicubic', False, 0), ('bicubic', True, 0), ('bilinear', False, 0), ('bilinear', False, 1),"
    "('bilinear', True, 0)]]",
    "smooth_shrinks": "[F.interpolate(x, scale_factor=s, mode=m) for s in (0.3, 0.7) for m in ('bicubic', 'bilinear')]"
    "+ [F.interpolate(x, scale_factor=0.7, mode='bilinear', align_corners=True)]",
    "max_pools": "[F.max_pool2d(x, *how, ceil_mode=c) for how in POOLS + [(1, 3, 'SAME')] for c in (False, True)]",
    "average_pools": "[F.avg_pool2d(x, *how, ceil_mode=c, exclusive=e) for how in POOLS for c in (False, True)"
    "for e in (False, True)]",
    "same_convolutions": "[nn.Conv2D(4, 2, k, s, 'SAME')(x) for k, s in [(3, 2), (2, 3), ((1, 4), (2, 1))]]",
    "squeezes": "[x.squeeze([2, 3]), F.softmax(x.squeeze(-2) * 2 + 1, 1), x.squeeze([0, 1, 3]).reshape([-1, 2])]",
}
POOLS = [(2, 2, 0), (2, 2, 1), (3, 2, 0), (3, 2, 1), ((3, 2), (1, 2), (1, 0)), (1, 2, 0), (2, 3, 0), (5, 3, 1)]
POOLS += [(3, 2, "SAME"), (2, 3, "SAME"), ((2, 3), 1, "SAME"), (3, 3, "SAME"), (3, 2, [0, 1, 2, 0])]
# Ops that today's functions no longer write.
AT_MANY_SIZES_IN_DESC = {
    "nearest_corners": "[op('nearest_interp_v2', dict(X=x), interp_method='nearest', align_corners=True, **how)"
    "for how in (dict(out_h=23, out_w=83), dict(out_h=1, out_w=7), dict(scale=[1.7, 2.0]))]",
}
UNSUPPORTED = {
    "unknown": "nn.Conv2D(4, 2, 3)(paddle.lgamma(x * x + 1))",
    "printing": "paddle.static.Print(x + 1) * 2",
}


# Paddle's Python functions for these write PIR only. DESC_ONLY spells their ops out.
PIR_ONLY = "repeats roll norms activations activation_settings unary binary logic reductions search gathers products"
PIR_ONLY += " saturated"


def cases(encoding):
    dynamic = {f"{name}_dynamic": text for name, text in BOTH_SHAPES.items()}
    every = BOTH_SHAPES | dynamic | STATIC
    if encoding == "pir":
        return every
    return {name: every[name] for name in every if name.removesuffix("_dynamic") not in PIR_ONLY.split()} | DESC_ONLY


def sweeps(encoding):
    return AT_MANY_SIZES | (AT_MANY_SIZES_IN_DESC if encoding == "desc" else {})


def sides_for(name):
    """Paddle refuses an empty result."""
    least = 4 if "shrinks" in name else 1
    return [each for each in SIDES if min(each) >= least]


def build_all(folder, only=()):
    """Writes ENCODING/CASE/ with the model, inputs.npz and expected.npz."""
    builders = [
        subprocess.Popen(
            [sys.executable, __file__, encoding, folder / encoding, *only],
            env=os.environ | {"FLAGS_enable_pir_api": str(int(encoding == "pir"))},
        )
        for encoding in SUFFIXES
    ]
    assert [each.wait() for each in builders] == [0, 0]


def _build(text, folder, is_dynamic, sides=()):
    import paddle
    from paddle.base.layer_helper import LayerHelper

    def op(kind, inputs, outputs="Out", **attributes):
        helper = LayerHelper(kind)
        results = {slot: helper.create_variable_for_type_inference("float32") for slot in outputs.split()}
        helper.append_op(type=kind, inputs=inputs, outputs=results, attrs=attributes)
        return results["Out"]

    def flat(nested):
        return [each for part in nested for each in flat(part)] if isinstance(nested, list | tuple) else [nested]

    names = {"paddle": paddle, "nn": paddle.nn, "F": paddle.nn.functional, "np": np, "op": op, "flat": flat}
    names["POOLS"] = POOLS
    names["w"] = lambda *shape: paddle.create_parameter(shape, "float32")
    names["ints"] = lambda values: paddle.assign(np.array(values, np.int64))
    random, main, start = np.random.default_rng(0), paddle.static.Program(), paddle.static.Program()
    scope, executor = paddle.static.Scope(), paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(scope), paddle.static.program_guard(main, start), paddle.utils.unique_name.guard():
        x = paddle.static.data("x", (-1, 4, -1, -1) if is_dynamic else SHAPE)
        outputs = flat(eval(text, names | {"x": x}))
        executor.run(start)
        for variable in main.list_vars():
            if variable.persistable and variable.dtype == x.dtype:
                tensor = scope.find_var(variable.name).get_tensor()
                low = 0.3 if variable.name.startswith("batch_norm") and variable.name.endswith("w_2") else -1
                tensor.set(random.uniform(low, 1, tensor.shape()).astype(np.float32), paddle.CPUPlace())
        paddle.static.save_inference_model(str(folder / "model"), [x], outputs, executor, program=main)
    feed = random.standard_normal(SHAPE).astype(np.float32)
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, _, fetch = paddle.static.load_inference_model(str(folder / "model"), executor)
        np.savez(folder / "expected.npz", *executor.run(program, {"x": feed}, fetch))
        for index, each in enumerate(sides):
            other = random.standard_normal((1 + index % 2, 4, *each)).astype(np.float32)
            np.savez(folder / f"size{index}.npz", other, *executor.run(program, {"x": other}, fetch))
    np.savez(folder / "inputs.npz", x=feed)


def _main(encoding, folder, *only):
    import paddle

    paddle.enable_static()
    # Layers then record their ops as an export has them.
    paddle.nn.Layer.__call__ = lambda layer, *given, **named: (layer.eval(), layer.forward(*given, **named))[1]
    every = cases(encoding) | sweeps(encoding) | UNSUPPORTED
    for name in only or every:
        try:
            sides = sides_for(name) if name in sweeps(encoding) else ()
            _build(every[name], Path(folder, name), name.endswith("_dynamic") or bool(sides), sides)
        except Exception as error:  # only that case's tests fail
            print(f"{encoding} {name}: {error!r:.600}", file=sys.stderr)


if __name__ == "__main__":
    _main(*sys.argv[1:])
