"""Which layer of a description stands for which ATen operator.

A rule gets the operator's arguments by name, and its result. It gives a `Layer`, whose arguments may be further layers,
or None to let PyTorch break the operator down into others.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

# As in the operator's schema; the first is always `x`. `inplace` is added, and the recorder's `float_type`.
Arguments = SimpleNamespace


class Layer:
    def __init__(self, op: str, *, gives_list: bool = False, **arguments: Any) -> None:
        self.op = op
        self.gives_list = gives_list
        self.arguments = arguments


Rule = Callable[[Arguments, Any], "Layer | list[Layer] | None"]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _each_rank(*patterns: str) -> list[str]:
    return [pattern.format(rank) for pattern in patterns for rank in (1, 2, 3)]


def _or_false(weight: torch.Tensor | None) -> Any:
    return False if weight is None else weight


def _shape(tensor: torch.Tensor) -> list[int]:
    return list(tensor.shape)


def _operand(value: Any) -> Any:
    """A number's value never changes memory, and it may be infinite."""
    return value if torch.is_tensor(value) and (value.is_meta or value.dim() > 0) else 1.0


def _unary(layer: str) -> Rule:
    return lambda a, _: Layer(layer, x=a.x, inplace=a.inplace)


def _binary(layer: str) -> Rule:
    return lambda a, _: Layer(layer, a=_operand(a.x), b=_operand(a.second), inplace=a.inplace)


def _reduction(layer: str) -> Rule:
    def translate(a: Arguments, _: Any) -> Layer:
        axes = getattr(a, "dim", None)
        return Layer(layer, x=a.x, axes=None if axes == [] else axes, keep=getattr(a, "keepdim", False))

    return translate


def _loss(layer: str) -> Rule:
    return lambda a, _: Layer(layer, x=a.x, target=a.target, reduce=a.reduction != 0)


# Operators that keep the same tensors for backward share a layer.
for _make, _table in (
    (
        _unary,
        {
            **{name: name for name in "relu sigmoid tanh leaky_relu hardtanh hardswish hardsigmoid silu".split()},
            **{name: name for name in "gelu mish softplus abs sin cos erf sqrt rsqrt reciprocal neg".split()},
            "elu": "elu celu",
            "clamp": "clamp clamp_min clamp_max threshold hardshrink softshrink nan_to_num logit log_sigmoid",
            "log": "log log1p log2 log10",
            "exp": "exp expm1 exp2",
            "round": "round floor ceil trunc sign sgn",
        },
    ),
    (_binary, {"add": "add", "sub": "sub", "mul": "mul", "div": "div", "pow": "pow"}),
    (
        _reduction,
        {
            "sum": "sum",
            "mean": "mean",
            "variance": "var std",
            "norm": "norm linalg_vector_norm",
            "amax": "amax amin",
            "logsumexp": "logsumexp",
        },
    ),
    (
        _loss,
        {
            "nll_loss": "nll_loss_nd",
            "mse_loss": "mse_loss",
            "smooth_l1_loss": "smooth_l1_loss huber_loss",
            "binary_cross_entropy": "binary_cross_entropy binary_cross_entropy_with_logits",
        },
    ),
):
    for _layer, _names in _table.items():
        rule(*_names.split())(_make(_layer))

RULES.update(
    rsub=lambda a, _: Layer("sub", a=_operand(a.other), b=a.x),
    addcmul=lambda a, _: Layer("add", a=a.x, b=Layer("mul", a=a.tensor1, b=a.tensor2), inplace=a.inplace),
    lerp=lambda a, _: Layer("add", a=a.x, b=Layer("mul", a=Layer("sub", a=a.end, b=a.x), b=_operand(a.weight))),
    maximum=lambda a, _: Layer("maximum", a=a.x, b=a.other) if a.other.is_meta else Layer("clamp", x=a.x),
    where=lambda a, _: Layer("where", condition=a.x, a=_operand(a.second), b=_operand(a.other)),
    masked_fill=lambda a, _: Layer("where", condition=a.mask, a=1.0, b=a.x, inplace=a.inplace),
    prelu=lambda a, _: Layer("prelu", x=a.x, weight=a.weight),
    linear=lambda a, _: Layer("linear", x=a.x, weight=a.weight, bias=_or_false(a.bias)),
    addmm=lambda a, _: Layer("add", a=Layer("matmul", a=a.mat1, b=a.mat2), b=a.x, inplace=True),
    baddbmm=lambda a, _: Layer("add", a=Layer("matmul", a=a.batch1, b=a.batch2), b=a.x, inplace=True),
    flatten=lambda a, _: Layer("flatten", x=a.x, start=a.start_dim, end=a.end_dim),
    unsqueeze=lambda a, _: Layer("unsqueeze", x=a.x, axis=a.dim),
    permute=lambda a, _: Layer("permute", x=a.x, order=list(a.dims)),
    transpose=lambda a, _: Layer("transpose", x=a.x, a=a.dim0, b=a.dim1),
    t=lambda a, _: Layer("transpose", x=a.x, a=0, b=-1),
    expand=lambda a, _: Layer("expand", x=a.x, shape=list(a.size)),
    select=lambda a, _: Layer("select", x=a.x, axis=a.dim, index=a.index),
    unfold=lambda a, _: Layer("windows", x=a.x, axis=a.dimension, size=a.size, step=a.step),
    unbind=lambda a, _: Layer("unbind", gives_list=True, x=a.x, axis=a.dim),
    stack=lambda a, _: Layer("stack", parts=list(a.x), axis=a.dim),
    cat=lambda a, _: Layer("concat", parts=[part for part in a.x if part.shape != (0,)], axis=a.dim),
    roll=lambda a, _: Layer("roll", x=a.x, axes=max(len(a.dims), 1)),
    clone=lambda a, _: Layer("copy", x=a.x, contiguous=a.memory_format == torch.contiguous_format),
    contiguous=lambda a, _: Layer(
        "contiguous", x=a.x, channels_last=a.memory_format not in (0, torch.contiguous_format)
    ),
    detach=lambda a, _: Layer("detach", x=a.x),
    type_as=lambda a, _: Layer("cast", x=a.x, like=a.other),
    gather=lambda a, _: Layer("gather", x=a.x, index=a.index),
    grid_sampler=lambda a, _: Layer("grid_sample", x=a.x, grid=a.grid),
    log_softmax=lambda a, _: Layer("log_softmax", x=a.x),
    softmax=lambda a, _: Layer("softmax", x=a.x),
    constant_pad_nd=lambda a, _: Layer("pad", x=a.x, amounts=list(a.pad)),
    pad=lambda a, _: None if a.mode == "circular" else Layer("pad", x=a.x, amounts=list(a.pad), mode=a.mode),
    topk=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.k, axis=a.dim),
    sort=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.x.shape[a.dim], axis=a.dim),
    cummax=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.x.shape[a.dim], axis=a.dim),
    var_mean=lambda a, out: [_reduction("variance")(a, out), _reduction("mean")(a, out)],  # type: ignore[list-item]
)
RULES.update(minimum=RULES["maximum"], std_mean=RULES["var_mean"], cummin=RULES["cummax"])


@rule("matmul", "mm", "bmm", "mv", "dot")
def _matmul(a: Arguments, _: Any) -> Layer:
    return Layer("matmul", a=a.x, b=a.second)


@rule("max", "min")
def _extreme(a: Arguments, out: Any) -> Layer | None:
    if hasattr(a, "other"):
        return None
    if not hasattr(a, "dim"):
        return Layer("amax", x=a.x)
    return Layer("top", gives_list=True, x=a.x, axis=a.dim, keep=a.keepdim)


@rule("convolution")
def _convolution(a: Arguments, _: Any) -> Layer:
    def brief(values: list[int]) -> Any:
        return values[0] if len(set(values)) == 1 else list(values)

    settings = {name: brief(getattr(a, name)) for name in ("stride", "padding", "dilation", "output_padding")}
    settings["groups"] = a.groups
    usual = {"stride": 1, "dilation": 1, "output_padding": 0, "groups": 1}
    settings = {name: value for name, value in settings.items() if usual.get(name) != value}
    return Layer("conv", x=a.x, weight=a.weight, bias=_or_false(a.bias), transposed=a.transposed, **settings)


def _affine(a: Arguments) -> dict[str, Any]:
    return {"x": a.x, "weight": _or_false(a.weight), "bias": _or_false(a.bias)}


RULES.update(
    batch_norm=lambda a, _: Layer("batch_norm", **_affine(a), frozen=not a.training, buffers=False),
    instance_norm=lambda a, _: Layer("instance_norm", **_affine(a)),
    layer_norm=lambda a, _: Layer("layer_norm", **_affine(a), axes=len(a.normalized_shape)),
    group_norm=lambda a, _: Layer("group_norm", **_affine(a), groups=a.num_groups),
)


@rule("scaled_dot_product_attention")
def _attention(a: Arguments, _: Any) -> Layer:
    def for_each_head(shared: torch.Tensor) -> Any:
        if not getattr(a, "enable_gqa", False) or shared.shape[-3] == a.x.shape[-3]:
            return shared
        return Layer("rearrange", x=shared, shape=[*a.x.shape[:-2], *shared.shape[-2:]])

    key, value = for_each_head(a.key), for_each_head(a.value)
    return Layer("attention", query=a.x, key=key, value=value, mask=a.attn_mask, dropout=float(a.dropout_p))


@rule("dropout", "feature_dropout")
def _dropout(a: Arguments, _: Any) -> Layer:
    return Layer("dropout", x=a.x, p=float(a.p * a.train), channels=a.op == "feature_dropout", inplace=a.inplace)


@rule(*_each_rank("max_pool{}d", "avg_pool{}d", "max_pool{}d_with_indices"))
def _pool(a: Arguments, out: Any) -> Layer | list[Layer]:
    axes = int(a.op[len("max_pool")])
    kernel = list(a.kernel_size) * (axes // len(a.kernel_size))
    settings = {"stride": list(a.stride) or None, "padding": a.padding, "dilation": getattr(a, "dilation", 1)}
    layer = Layer(a.op[:8], x=a.x, kernel=kernel, ceil=a.ceil_mode, **settings)
    return [layer, Layer("tensor", shape=_shape(out[1]), dtype="int64")] if a.op.endswith("indices") else layer


@rule(*_each_rank("adaptive_avg_pool{}d", "adaptive_max_pool{}d"))
def _adaptive_pool(a: Arguments, out: Any) -> Layer | list[Layer]:
    maps = out[0] if "max" in a.op else out
    layer = Layer(a.op[:-2], x=a.x, size=_shape(maps)[-int(a.op[-2]) :])
    return [layer, Layer("tensor", shape=_shape(maps), dtype="int64")] if "max" in a.op else layer


@rule(*_each_rank("upsample_nearest{}d", "_upsample_nearest_exact{}d"))
@rule(*"upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d".split())
@rule("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
def _upsample(a: Arguments, out: Any) -> Layer:
    factors = getattr(a, "scale_factors", None)
    if factors and len(set(factors)) == 1:
        return Layer("upsample", x=a.x, scale=float(factors[0]))
    return Layer("upsample", x=a.x, size=_shape(out)[2:])


@rule("view", "reshape", "_unsafe_view")
def _reshape(a: Arguments, _: Any) -> Layer | None:
    return None if isinstance(a.second, int | torch.dtype) else Layer("reshape", x=a.x, shape=list(a.second))


@rule("squeeze", "alias", "lift_fresh")
def _same_elements(a: Arguments, out: Any) -> Layer:
    return Layer("reshape", x=a.x, shape=_shape(out))


@rule("slice")
def _slice(a: Arguments, _: Any) -> Layer:
    end = None if a.end is None or a.end >= 2**62 else a.end
    return Layer("slice", x=a.x, axis=a.dim, start=a.start, end=end, step=a.step)


@rule("split", "split_with_sizes", "unsafe_split")
def _split(a: Arguments, _: Any) -> Layer:
    return Layer("split", gives_list=True, x=a.x, sizes=a.second, axis=a.dim)


@rule(*"repeat flip tril triu cumsum im2col col2im pixel_shuffle pixel_unshuffle channel_shuffle diag_embed".split())
def _rearrange(a: Arguments, out: Any) -> Layer:
    return Layer("rearrange", x=a.x, shape=_shape(out))


def dtype_name(dtype: torch.dtype) -> str:
    return "float" if dtype == torch.float32 else str(dtype).removeprefix("torch.")


@rule("to", "_to_copy")
def _convert(a: Arguments, out: Any) -> Layer:
    precision = {"dtype": dtype_name(out.dtype)}
    if hasattr(a, "other"):
        precision = {"like": a.other}
    elif out.dtype == torch.float32:
        precision = {"like": a.x} if a.dtype is None and a.x.is_meta else a.float_type(a.x)
    if not a.x.is_meta:
        return Layer("tensor", shape=_shape(out), **precision)
    if out.dtype == a.x.dtype and out.stride() != a.x.stride():
        return Layer("contiguous", x=a.x, channels_last=not out.is_contiguous())
    if out.dtype == a.x.dtype and getattr(a, "copy", a.op == "_to_copy"):
        return Layer("copy", x=a.x)
    return Layer("cast", x=a.x, **precision)


@rule("index", "index_select", "embedding", *_each_rank("max_unpool{}d"))
def _lookup(a: Arguments, out: Any) -> Layer:
    given = getattr(a, "indices", getattr(a, "index", None))
    indices = [index for index in (given if isinstance(given, list) else [given]) if index is not None]
    if is_mask_selection(a) and len(a.indices) == 1:
        return Layer("masked", x=a.x, mask=indices[0])
    return Layer("lookup", x=a.x, indices=indices, shape=_shape(out))


def is_mask_selection(a: Arguments) -> bool:
    """x[mask] or x[:, mask], whose length depends on the data. It is taken to select everything."""
    indices = a.indices if a.op == "index" else []
    if not indices or indices[-1] is None or any(index is not None for index in indices[:-1]):
        return False
    return bool(indices[-1].is_meta and indices[-1].dtype in (torch.bool, torch.uint8))


@rule("copy", "fill", "zero", "index_put", "scatter", "scatter_add", "index_add", "index_copy", "index_fill")
def _assign(a: Arguments, _: Any) -> Layer:
    source = next((getattr(a, name) for name in ("src", "source", "values") if hasattr(a, name)), None)
    indices = [index for index in getattr(a, "indices", [getattr(a, "index", None)]) if index is not None]
    return Layer("assign", x=a.x, source=_operand(source), indices=indices, inplace=a.inplace)


@rule("cross_entropy_loss")
def _cross_entropy(a: Arguments, out: Any) -> Layer | list[Layer] | None:
    return None if a.label_smoothing or a.target.is_floating_point() else _loss("cross_entropy")(a, out)
