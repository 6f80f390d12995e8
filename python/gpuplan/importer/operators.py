"""Which layer of a description stands for which ATen operator.

A rule gets the operator's arguments by name, and its result. It gives a `Layer`, whose arguments may be further layers,
or None to let PyTorch break the operator down into others.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

# As in the operator's schema; the first is always `x`. The recorder adds `inplace`, `is_inner` and `float_type`.
Arguments = SimpleNamespace


class Layer:
    def __init__(self, op: str, *, gives_list: bool = False, **arguments: Any) -> None:
        self.op = op
        self.gives_list = gives_list
        self.arguments = arguments


Rule = Callable[[Arguments, Any], "Layer | None"]
RULES: dict[str, Rule] = {}
# Operators that PyTorch breaks down, but only after autocast has cast their operands (ATen/autocast_mode.h).
CASTS = {
    **dict.fromkeys("einsum linalg_vecdot linalg_multi_dot chain_matmul".split(), "autocast_down"),
    **dict.fromkeys("l1_loss kl_div cosine_similarity poisson_nll_loss cosine_embedding_loss".split(), "autocast_up"),
    **dict.fromkeys("hinge_embedding_loss margin_ranking_loss triplet_margin_loss".split(), "autocast_up"),
}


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


def _reduced(a: Arguments) -> dict[str, Any]:
    axes = getattr(a, "dim", None)
    return {"x": a.x, "axes": None if axes == [] else axes, "keep": getattr(a, "keepdim", False)}


def _reduction(layer: str) -> Rule:
    return lambda a, _: Layer(layer, **_reduced(a))


def _loss(layer: str) -> Rule:
    return lambda a, _: Layer(layer, x=a.x, target=a.target, reduce=a.reduction != 0)


# Operators that keep the same tensors for backward share a layer.
for _make, _table in (
    (
        _unary,
        {
            **{name: name for name in "relu sigmoid tanh leaky_relu threshold hardswish hardsigmoid silu".split()},
            **{name: name for name in "gelu mish softplus abs sin cos erf sqrt rsqrt reciprocal neg".split()},
            "elu": "elu celu",
            **{name: name for name in "nan_to_num log exp expm1 exp2".split()},
            "hardtanh": "hardtanh hardshrink softshrink logit log_sigmoid",
            "log1p": "log1p log2 log10",
            "round": "round floor ceil trunc sign",
        },
    ),
    (_binary, {"add": "add", "sub": "sub", "mul": "mul", "div": "div", "pow": "pow"}),
    (
        _reduction,
        {
            "sum": "sum",
            "mean": "mean",
            "variance": "var",
            "deviation": "std",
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
            **{name: name for name in "smooth_l1_loss huber_loss binary_cross_entropy".split()},
            "binary_cross_entropy_with_logits": "binary_cross_entropy_with_logits",
        },
    ),
):
    for _layer, _names in _table.items():
        rule(*_names.split())(_make(_layer))

RULES.update(
    rsub=lambda a, _: Layer("sub", a=_operand(a.other), b=a.x),
    addcmul=lambda a, _: Layer("addcmul", x=a.x, a=a.tensor1, b=a.tensor2, inplace=a.inplace),
    lerp=lambda a, _: Layer("lerp", a=a.x, b=a.end, weight=_operand(a.weight), inplace=a.inplace),
    sgn=lambda a, _: Layer("sgn", x=a.x),
    flip=lambda a, _: Layer("flip", x=a.x),
    cumsum=lambda a, _: Layer("cumsum", x=a.x),
    maximum=lambda a, _: Layer("maximum", a=a.x, b=a.other) if a.other.is_meta else Layer("clamp_min", x=a.x),
    where=lambda a, _: Layer("where", condition=a.x, a=_operand(a.second), b=_operand(a.other)),
    masked_fill=lambda a, _: Layer("masked_fill", x=a.x, mask=a.mask, inplace=a.inplace),
    prelu=lambda a, _: Layer("prelu", x=a.x, weight=a.weight),
    linear=lambda a, _: Layer("linear", x=a.x, weight=a.weight, bias=_or_false(a.bias)),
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
    grid_sampler=lambda a, _: Layer("grid_sample", x=a.x, grid=a.grid, align_corners=a.align_corners),
    constant_pad_nd=lambda a, _: Layer("pad", x=a.x, amounts=list(a.pad)),
    pad=lambda a, _: Layer("pad", x=a.x, amounts=list(a.pad), mode=a.mode),
    topk=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.k, axis=a.dim),
    sort=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.x.shape[a.dim], axis=a.dim, kind="sort"),
    cummax=lambda a, _: Layer("top", gives_list=True, x=a.x, k=a.x.shape[a.dim], axis=a.dim, kind="cummax"),
)
RULES.update(minimum=RULES["maximum"], cummin=RULES["cummax"])


@rule("matmul", "mm", "bmm", "mv", "dot")
def _matmul(a: Arguments, _: Any) -> Layer:
    return Layer("matmul", a=a.x, b=a.second)


@rule("max", "min")
def _extreme(a: Arguments, out: Any) -> Layer | None:
    if hasattr(a, "other"):
        return None
    if not hasattr(a, "dim"):
        return Layer("amax", x=a.x)
    return Layer("top", gives_list=True, x=a.x, axis=a.dim, keep=a.keepdim, kind="max")


@rule("var_mean", "std_mean")
def _variance_and_mean(a: Arguments, _: Any) -> Layer:
    return Layer("variance_and_mean", gives_list=True, **_reduced(a), root=a.op == "std_mean")


@rule("clamp", "clamp_min", "clamp_max")
def _clamp(a: Arguments, _: Any) -> Layer:
    bounds = [bound for bound in (getattr(a, "min", None), getattr(a, "max", None)) if bound is not None]
    on_card = [bound for bound in bounds if torch.is_tensor(bound) and bound.is_meta]
    # A fixed bound of one value costs no more than a number does.
    if any(bound.numel() > 1 or bound.requires_grad for bound in on_card) and not a.inplace:
        layer = Layer("maximum", a=a.x, b=on_card[0], shares_ties=False)
        return Layer("maximum", a=layer, b=on_card[1], shares_ties=False) if len(on_card) == 2 else layer
    return Layer("clamp" if len(bounds) == 2 else "clamp_min", x=a.x, inplace=a.inplace)


@rule("softmax", "log_softmax")
def _softmax(a: Arguments, _: Any) -> Layer:
    if a.dtype is None:
        return Layer(a.op, x=a.x)
    if a.dtype != torch.float32:
        return Layer(a.op, x=a.x, dtype=dtype_name(a.dtype))
    # PyTorch's own operators pass the input's type, so that autocast leaves it alone.
    return Layer(a.op, x=a.x, **({"like": a.x} if a.is_inner else a.float_type(a.x)))


@rule("addmm")
def _addmm(a: Arguments, _: Any) -> Layer:
    if a.x.shape == a.mat2.shape[1:]:
        return Layer("linear", x=a.mat1, weight=Layer("transpose", x=a.mat2, a=0, b=1), bias=a.x)
    return Layer("add", a=Layer("matmul", a=a.mat1, b=a.mat2), b=a.x, inplace=True)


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
    rms_norm=lambda a, _: Layer("rms_norm", x=a.x, weight=_or_false(a.weight), axes=len(a.normalized_shape)),
    group_norm=lambda a, _: Layer("group_norm", **_affine(a), groups=a.num_groups),
)


@rule("scaled_dot_product_attention")
def _attention(a: Arguments, _: Any) -> Layer:
    return Layer("attention", query=a.x, key=a.key, value=a.value, mask=a.attn_mask, dropout=float(a.dropout_p))


@rule("dropout", "feature_dropout")
def _dropout(a: Arguments, _: Any) -> Layer:
    return Layer("dropout", x=a.x, p=float(a.p * a.train), channels=a.op == "feature_dropout", inplace=a.inplace)


@rule(*_each_rank("max_pool{}d", "avg_pool{}d", "max_pool{}d_with_indices"))
def _pool(a: Arguments, _: Any) -> Layer:
    axes = int(a.op[len("max_pool")])
    kernel = list(a.kernel_size) * (axes // len(a.kernel_size))
    settings = {"stride": list(a.stride) or None, "padding": a.padding, "dilation": getattr(a, "dilation", 1)}
    layer = a.op.replace(f"{axes}d", "")
    return Layer(layer, gives_list=layer.endswith("indices"), x=a.x, kernel=kernel, ceil=a.ceil_mode, **settings)


@rule(*_each_rank("adaptive_avg_pool{}d", "adaptive_max_pool{}d"))
def _adaptive_pool(a: Arguments, out: Any) -> Layer:
    axes = int(a.op[-2])
    if "max" in a.op:
        return Layer("adaptive_max_pool_with_indices", gives_list=True, x=a.x, size=_shape(out[0])[-axes:])
    return Layer("adaptive_avg_pool", x=a.x, size=_shape(out)[-axes:])


@rule(*_each_rank("max_unpool{}d")[1:])
def _unpool(a: Arguments, out: Any) -> Layer:
    return Layer("unpool", x=a.x, indices=a.indices, shape=_shape(out))


@rule(*_each_rank("upsample_nearest{}d", "_upsample_nearest_exact{}d"))
@rule(*"upsample_linear1d upsample_bilinear2d upsample_bicubic2d upsample_trilinear3d".split())
@rule("_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa")
def _upsample(a: Arguments, out: Any) -> Layer:
    factors = getattr(a, "scale_factors", None)
    how: dict[str, Any] = {
        "mode": next(mode for mode in ("nearest", "linear", "cubic") if mode in a.op),
        "antialias": "_aa" in a.op,
    }
    if factors and len(set(factors)) == 1:
        return Layer("upsample", x=a.x, scale=float(factors[0]), **how)
    return Layer("upsample", x=a.x, size=_shape(out)[2:], **how)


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


@rule(*"repeat tril triu pixel_shuffle pixel_unshuffle channel_shuffle diag_embed".split())
def _rearrange(a: Arguments, out: Any) -> Layer:
    return Layer("rearrange", x=a.x, shape=_shape(out))


@rule("im2col", "col2im")
def _refold(a: Arguments, out: Any) -> Layer:
    return Layer("refold", x=a.x, shape=_shape(out))


def dtype_name(dtype: torch.dtype) -> str:
    return "float" if dtype == torch.float32 else str(dtype).removeprefix("torch.")


@rule("to", "_to_copy")
def _convert(a: Arguments, out: Any) -> Layer:
    precision: dict[str, Any] = {"dtype": dtype_name(out.dtype)}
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


@rule("index", "index_select", "embedding")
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
    adds = a.op.endswith("_add") or getattr(a, "accumulate", False)
    keeps_source = a.op in ("index_add", "index_copy")
    how = {"adds": adds, "scatters": keeps_source or "scatter" in a.op, "keeps_source": keeps_source}
    return Layer("assign", x=a.x, source=_operand(source), indices=indices, inplace=a.inplace, **how)


@rule("cross_entropy_loss")
def _cross_entropy(a: Arguments, out: Any) -> Layer | None:
    return None if a.label_smoothing or a.target.is_floating_point() else _loss("cross_entropy")(a, out)
