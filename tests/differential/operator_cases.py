"""One use of each operator that the importer accepts.

A case is a function of one or two maps of batch x 32 x height x width, or a function of nothing that makes a module.
"""

import inspect

import torch
import torch.nn.functional as F
from torch import nn

CHANNELS = 32


def tokens(x):
    return x.flatten(2).transpose(1, 2)


def heads(x, width=16):
    """Batch x heads x 256 x width, as a view of a projection's output is."""
    return x.reshape(x.shape[0], 256, -1, width).transpose(1, 2)


def rows(x, width=256):
    return x.reshape(-1, width)


def matrices(x):
    return x.reshape(-1, 64, 64)


def volume(x):
    return x.reshape(x.shape[0], 8, 4, *x.shape[2:])


def positions(x, *shape):
    return torch.zeros(shape, dtype=torch.int64, device=x.device)


def labels(x):
    return positions(x, x.shape[0], *x.shape[2:])


def truth(x):
    return torch.zeros(x.shape, device=x.device)


def attend(x, y, shaped=heads, **options):
    return F.scaled_dot_product_attention(shaped(x), shaped(y), shaped(y), **options)


def set_part(x, y):
    x[:, :16] = y[:, :16]
    return x


def scale_part(x):
    x[:, :16].mul_(2)
    return x


def in_float32(function):
    def run(x):
        with torch.autocast("cuda", enabled=False):
            return function(x.float())

    return run


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * torch.sigmoid(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        gate = torch.sigmoid(x)
        return grad * (gate * (1 + x * (1 - gate)))


class On(nn.Module):
    """A module on another view of the map."""

    def __init__(self, view, module):
        super().__init__()
        self.view, self.module = view, module

    def forward(self, x):
        return self.module(self.view(x))


class WithWeight(nn.Module):
    def __init__(self, shape, function):
        super().__init__()
        self.weight, self.function = nn.Parameter(torch.empty(shape)), function

    def forward(self, x):
        return self.function(x, self.weight)


def each(names, make):
    return {name: make(name) for name in names.split()}


def method(name, *arguments, **keywords):
    return lambda x: getattr(x, name)(*arguments, **keywords)


def with_other(name):
    return lambda x, y: getattr(x, name)(y)


def functional(name, *arguments, **keywords):
    return lambda x: getattr(F, name)(x, *arguments, **keywords)


ELEMENTWISE = {
    **each("relu sigmoid tanh abs sin cos erf sqrt rsqrt reciprocal neg log log1p log2 log10 exp expm1 exp2", method),
    **each("round floor ceil trunc sign sgn nan_to_num logit square relu_ sigmoid_ tanh_ exp_ neg_", method),
    **each("leaky_relu hardtanh relu6 hardswish hardsigmoid silu gelu mish softplus elu celu selu", functional),
    **each("hardshrink softshrink logsigmoid softsign", functional),
    **{
        f"{name}_": functional(name, inplace=True)
        for name in "leaky_relu hardtanh relu6 hardswish hardsigmoid silu mish elu celu".split()
    },
    "glu by halves": lambda x: x[:, :16] * x[:, 16:].sigmoid(),
    "threshold": functional("threshold", 0.1, 0.0),
    "clamp": method("clamp", 0, 1),
    "clamp_": method("clamp_", 0, 1),
    "clamp by a tensor": lambda x, y: x.clamp(min=y),
    "clamp_min": method("clamp_min", 0),
    "clamp_max": method("clamp_max", 0),
    **each("add sub mul div pow maximum minimum add_ sub_ mul_ div_", with_other),
    **{f"{name} a number": method(name, 3) for name in "add sub mul div pow add_ mul_ div_".split()},
    **{
        f"{name} a mean": lambda x, y, name=name: getattr(x, name)(y.mean((2, 3), keepdim=True))
        for name in "add sub mul div".split()
    },
    "mul a weight": lambda: WithWeight((CHANNELS, 1, 1), torch.mul),
    "add a weight": lambda: WithWeight((CHANNELS, 1, 1), torch.add),
    "mul a scalar weight": lambda: WithWeight((), torch.mul),
    "rsub": lambda x: 1 - x,
    "a number over": lambda x: 2 / x,
    "a number to the power": lambda x: 2**x,
    "addcmul": lambda x, y: torch.addcmul(x, y, y),
    "addcmul of a weight": lambda: WithWeight((CHANNELS, 1, 1), lambda x, w: torch.addcmul(w, w, x)),
    "lerp": lambda x, y: torch.lerp(x, y, 0.3),
    "lerp by a tensor": lambda x, y: torch.lerp(x, y, x),
    "where": lambda x, y: torch.where(x > y, x, y),
    "where a number": lambda x: torch.where(x > 0, x, 0.0),
    "masked_fill": lambda x: x.masked_fill(x > 0, 1),
    "masked_fill_": lambda x: x.masked_fill_(x > 0, 1),
    "times a mask": lambda x: x * (x > 0),
    "prelu": lambda: nn.PReLU(CHANNELS),
    "dropout": lambda: nn.Dropout(),
    "dropout_": lambda: nn.Dropout(inplace=True),
    "dropout of channels": lambda: nn.Dropout2d(),
    "a function of one's own": lambda x: Swish.apply(x),
}

REDUCTIONS = {
    **each("sum mean var std norm max min", method),
    **{
        f"{name} over {what}": method(name, dim=axes)
        for name in "sum mean var std norm amax amin logsumexp".split()
        for what, axes in (("channels", 1), ("places", (2, 3)))
    },
    "var_mean": lambda x: sum(torch.var_mean(x, 1)),
    "std_mean": lambda x: sum(torch.std_mean(x, 1)),
    "max along": lambda x: x.max(1)[0],
    "min along": lambda x: x.min(1, keepdim=True)[0],
    "topk": lambda x: x.topk(8, 1)[0],
    "sort": lambda x: x.sort(-1)[0],
    "sort of long rows": lambda x: x.flatten(1).sort()[0],
    "sort of everything": lambda x: x.flatten().sort()[0],
    "topk of long rows": lambda x: x.flatten(1).topk(100)[0],
    "max along places": lambda x: x.flatten(2).max(2)[0],
    "cummax": lambda x: x.cummax(2)[0],
    "cummin": lambda x: x.cummin(3)[0],
    "cumsum": method("cumsum", 1),
    "normalize": functional("normalize"),
    "softmax": method("softmax", 1),
    "softmax of rows": method("softmax", -1),
    "log_softmax": method("log_softmax", 1),
    "softmax in float32": method("softmax", -1, dtype=torch.float32),
}

LAYERS = {
    "conv": lambda: nn.Conv2d(CHANNELS, 64, 3, padding=1),
    "conv, strided": lambda: nn.Conv2d(CHANNELS, 128, 3, 2, bias=False),
    "conv, dilated": lambda: nn.Conv2d(CHANNELS, CHANNELS, 3, padding=2, dilation=2),
    "conv, grouped": lambda: nn.Conv2d(CHANNELS, 64, 3, padding=1, groups=4),
    "conv, depthwise": lambda: nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1, groups=CHANNELS),
    "conv, depthwise 7x7": lambda: nn.Conv2d(CHANNELS, 64, 7, padding=3, groups=CHANNELS),
    "conv, transposed": lambda: nn.ConvTranspose2d(CHANNELS, 16, 4, 2, 1),
    "conv, same": lambda: nn.Conv2d(CHANNELS, CHANNELS, 4, padding="same"),
    "conv1d": lambda: On(method("flatten", 2), nn.Conv1d(CHANNELS, CHANNELS, 3)),
    "conv1d of tokens": lambda: On(lambda x: tokens(x).contiguous().transpose(1, 2), nn.Conv1d(CHANNELS, CHANNELS, 3)),
    "conv3d": lambda: On(volume, nn.Conv3d(8, 16, 3, padding=1)),
    "conv3d, depthwise": lambda: On(volume, nn.Conv3d(8, 8, 3, padding=1, groups=8)),
    "conv3d, transposed": lambda: On(volume, nn.ConvTranspose3d(8, 8, 2, 2)),
    "linear": lambda: On(rows, nn.Linear(256, 512)),
    "clamp between stored numbers": lambda x: x.clamp(x.new_zeros(()), x.new_ones(())),
    "linear, summed": lambda: WithWeight((512, 256), lambda x, w: F.linear(rows(x), w, w[:, 0]).sum()),
    "linear of tokens": lambda: On(tokens, nn.Linear(CHANNELS, 64)),
    "linear of a permuted map": lambda: On(method("permute", 0, 2, 3, 1), nn.Linear(CHANNELS, 64)),
    "linear without bias": lambda: On(tokens, nn.Linear(CHANNELS, 64, bias=False)),
    "batch_norm": lambda: nn.BatchNorm2d(CHANNELS),
    "batch_norm without weights": lambda: nn.BatchNorm2d(CHANNELS, affine=False),
    "batch_norm, frozen": lambda: WithWeight(CHANNELS, lambda x, w: F.batch_norm(x, w.detach(), w.detach(), w, w)),
    "batch_norm of rows": lambda: On(rows, nn.BatchNorm1d(256)),
    "batch_norm3d": lambda: On(volume, nn.BatchNorm3d(8)),
    "instance_norm": lambda: nn.InstanceNorm2d(CHANNELS),
    "instance_norm with weights": lambda: nn.InstanceNorm2d(CHANNELS, affine=True),
    "group_norm": lambda: nn.GroupNorm(4, CHANNELS),
    "layer_norm": lambda: On(rows, nn.LayerNorm(256)),
    "layer_norm of tokens": lambda: On(tokens, nn.LayerNorm(CHANNELS)),
    "rms_norm": lambda: On(rows, nn.RMSNorm(256)),
    "embedding": lambda: WithWeight((100, CHANNELS), lambda x, w: tokens(x) + F.embedding(labels(x).flatten(1), w)),
}

MATRICES = {
    "matmul": lambda x, y: heads(x) @ heads(y).transpose(2, 3),
    "matmul by a weight": lambda: WithWeight((CHANNELS, 64), lambda x, w: tokens(x) @ w),
    "a weight's matmul": lambda: WithWeight((64, CHANNELS), lambda x, w: w @ x.flatten(2)),
    "mm": lambda: WithWeight((256, 256), lambda x, w: torch.mm(rows(x), w)),
    "mv": lambda: WithWeight(256, lambda x, w: torch.mv(rows(x), w)),
    "dot": lambda x, y: torch.dot(x.flatten(), y.flatten()),
    "bmm": lambda x, y: torch.bmm(matrices(x), matrices(y)),
    "addmm": lambda: WithWeight((256, 256), lambda x, w: torch.addmm(w[0], rows(x), w)),
    "baddbmm": lambda x, y: torch.baddbmm(matrices(x), matrices(y), matrices(y)),
    "einsum": lambda x, y: torch.einsum("bchw,bchv->bhwv", x, y),
    "attention": lambda x, y: attend(x, y),
    "attention, contiguous": lambda x, y: attend(x, y, lambda t: t.reshape(t.shape[0], -1, 256, 64)),
    "attention, wide heads": lambda x, y: attend(x, y, lambda t: heads(t, 128)),
    "attention, odd length": lambda: WithWeight(
        (245, 245), lambda x, w: attend(x, x, lambda t: heads(t, 32)[:, :, :245], attn_mask=w)
    ),
    "attention, causal": lambda x, y: attend(x, y, is_causal=True),
    "attention with dropout": lambda x, y: attend(x, y, dropout_p=0.1),
    "attention with a mask": lambda x, y: attend(x, y, attn_mask=positions(x, x.shape[0], 1, 256, 256).bool()),
    "attention with a bias": lambda: WithWeight((256, 256), lambda x, w: attend(x, x, attn_mask=w)),
    "attention, narrow heads": lambda x, y: attend(x, y, lambda t: heads(t, 32)[..., :20]),
    "attention, three axes": lambda x, y: attend(x, y, lambda t: t.reshape(-1, 256, 64)),
    "attention, shared keys": lambda x, y: F.scaled_dot_product_attention(
        heads(x, 32), heads(y, 32)[:, :1], heads(y, 32)[:, :1], enable_gqa=True
    ),
    "multi-head attention": lambda: On(
        lambda x: x.reshape(x.shape[0], -1, 256), nn.TransformerEncoderLayer(256, 4, 512)
    ),
}

RESIZING = {
    **{
        f"{kind}{axes}d": lambda x, name=f"{kind}{axes}d", view=view, size=size: getattr(F, name)(view(x), size)
        for axes, view in ((1, method("flatten", 2)), (2, lambda x: x), (3, volume))
        for kind, size in (("max_pool", 2), ("avg_pool", 2), ("adaptive_avg_pool", 3), ("adaptive_max_pool", 3))
    },
    **{
        f"max_unpool{axes}d": lambda x, axes=axes, view=view: getattr(F, f"max_unpool{axes}d")(
            *getattr(F, f"max_pool{axes}d")(view(x), 2, return_indices=True), 2
        )
        for axes, view in ((1, method("flatten", 2)), (2, lambda x: x), (3, volume))
    },
    "max_pool, overlapping": functional("max_pool2d", 3, 1, 1),
    "avg_pool, overlapping": functional("avg_pool2d", 3, 1, 1),
    "global average": functional("adaptive_avg_pool2d", 1),
    **{
        f"{mode} {axes}d": lambda x, mode=mode, view=view: F.interpolate(view(x), scale_factor=2, mode=mode)
        for axes, view, modes in (
            (1, method("flatten", 2), "nearest nearest-exact linear"),
            (2, lambda x: x, "nearest nearest-exact bilinear bicubic"),
            (3, volume, "nearest nearest-exact trilinear"),
        )
        for mode in modes.split()
    },
    **{
        f"{mode}, antialiased": functional("interpolate", scale_factor=0.5, mode=mode, antialias=True)
        for mode in ("bilinear", "bicubic")
    },
    **{f"pad, {mode}": functional("pad", (1, 1, 2, 2), mode) for mode in "constant reflect replicate circular".split()},
    "grid_sample": lambda x, y: F.grid_sample(x, y[:, :2].permute(0, 2, 3, 1), align_corners=False),
    "grid_sample by cuDNN": lambda x, y: F.grid_sample(x, y[:, :2].permute(0, 2, 3, 1), align_corners=True),
}

REARRANGING = {
    "reshape": lambda x: x.reshape(x.shape[0], -1),
    "view": lambda x: x.view(x.shape[0], 4, 8, *x.shape[2:]),
    "flatten": method("flatten", 1),
    "unsqueeze": lambda x: x.unsqueeze(1).squeeze(1),
    "permute": method("permute", 0, 2, 3, 1),
    "transpose": lambda x: x.transpose(1, 2).contiguous(),
    "t": lambda x: rows(x).t(),
    "expand": lambda x: x[:, None].expand(-1, 2, -1, -1, -1),
    "select": lambda x: x[:, 0],
    "slice": lambda x: x[:, :, ::2, 1:],
    "alias": lambda x: x[...],
    "unfold": method("unfold", 2, 4, 2),
    "split": lambda x: x.split(8, 1)[1],
    "split by sizes": lambda x: x.split([8, 24], 1)[1],
    "chunk": lambda x: torch.mul(*x.chunk(2, 1)),
    "unbind": lambda x: torch.mul(*x.unflatten(1, (2, 16)).unbind(1)),
    "cat": lambda x, y: torch.cat([x, y], 1),
    "cat of two precisions": lambda x: torch.cat([x, truth(x)], 1),
    "stack": lambda x, y: torch.stack([x, y], 1),
    "roll": method("roll", (1, 1), (2, 3)),
    "roll along one axis": method("roll", 1, 2),
    "clone": method("clone"),
    "contiguous": method("contiguous"),
    "to channels-last": method("contiguous", memory_format=torch.channels_last),
    "detach": lambda x: x * x.detach(),
    "float": method("float"),
    "double": lambda x: x.double().float(),
    "to float32": lambda x: x.to(torch.float32).sigmoid(),
    "back to its type": lambda x: x.float().sigmoid().to(x.dtype),
    "type_as": lambda x: x.float().sigmoid().type_as(x),
    "repeat": method("repeat", 1, 2, 1, 1),
    "repeat_interleave": method("repeat_interleave", 2, 1),
    "flip": method("flip", 3),
    "tril": method("tril"),
    "triu": method("triu"),
    "im2col": functional("unfold", 3, padding=1),
    "col2im": lambda x: F.fold(x.flatten(2), [2 * side for side in x.shape[2:]], 2, stride=2),
    "pixel_shuffle": functional("pixel_shuffle", 2),
    "pixel_unshuffle": functional("pixel_unshuffle", 2),
    "channel_shuffle": functional("channel_shuffle", 4),
    "diag_embed": lambda x: torch.diag_embed(rows(x, 4)),
}

INDEXING = {
    "gather": lambda x: x.gather(1, positions(x, *x.shape)),
    "index": lambda x: x[:, positions(x, 48)],
    "index of two axes": lambda x: x[:, :, positions(x, 64, 1), positions(x, 1, 64)],
    "index of rows": lambda x: rows(x)[positions(x, rows(x).shape[0])],
    "index_select": lambda x: x.index_select(1, positions(x, 48)),
    "copy_": set_part,
    "mul_ of a part": scale_part,
    "relu_ of a view": lambda x: x.flatten(2).relu_(),
    "add_ to a view": lambda x, y: x.transpose(2, 3).add_(y.transpose(2, 3)),
    "relu_ after instance_norm": lambda x: F.instance_norm(x).relu_(),
    "relu_ after linear": lambda: On(matrices, nn.Sequential(nn.Linear(64, 64), nn.ReLU(True))),
    "fill_": lambda x: (x[:, 0].fill_(1), x)[1],
    "zero_": lambda x: (x[:, 0].zero_(), x)[1],
    "index_put": lambda x, y: x.index_put((positions(x, x.shape[0]),), y),
    "scatter": lambda x, y: x.scatter(1, positions(x, *x.shape), y),
    "scatter_add": lambda x, y: x.scatter_add(1, positions(x, *x.shape), y),
    "index_add": lambda x, y: x.index_add(1, positions(x, CHANNELS), y),
    "index_copy": lambda x, y: x.index_copy(1, positions(x, CHANNELS), y),
    "index_fill": lambda x: x.index_fill(1, positions(x, 4), 0),
}

LOSSES = {
    "cross_entropy": lambda x: F.cross_entropy(x, labels(x)),
    "cross_entropy of rows": lambda x: F.cross_entropy(rows(x), positions(x, rows(x).shape[0])),
    "cross_entropy, unreduced": lambda x: F.cross_entropy(x, labels(x), reduction="none"),
    "cross_entropy, smoothed": lambda x: F.cross_entropy(x, labels(x), label_smoothing=0.1),
    "cross_entropy of soft labels": lambda x: F.cross_entropy(x, truth(x)),
    "nll_loss": lambda x: F.nll_loss(x.contiguous(), labels(x)),
    **{
        f"{name}{'' if reduction == 'mean' else ', unreduced'}": lambda x, name=name, reduction=reduction: getattr(
            F, name
        )(x, truth(x), reduction=reduction)
        for name in "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy_with_logits".split()
        for reduction in ("mean", "none")
    },
    "cosine_similarity": lambda x, y: F.cosine_similarity(x, y),
    "kl_div": lambda x: F.kl_div(x, truth(x), reduction="batchmean"),
    "binary_cross_entropy": in_float32(lambda x: F.binary_cross_entropy(x, truth(x))),
}

CASES = {**ELEMENTWISE, **REDUCTIONS, **LAYERS, **MATRICES, **RESIZING, **REARRANGING, **INDEXING, **LOSSES}


class Use(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.name, case = name, CASES[name]
        parameters = inspect.signature(case).parameters.values()
        count = sum(parameter.default is parameter.empty for parameter in parameters)
        self.operands = max(count, 1)
        self.run = case if count else case()

    def forward(self, *maps):
        return self.run(*maps)


class Branches(nn.Module):
    """One branch shows an operator's temporaries, and several show what it keeps."""

    def __init__(self, name, branches):
        super().__init__()
        self.stem = nn.Conv2d(4, CHANNELS, 1, bias=False)
        self.uses = nn.ModuleList(Use(name) for _ in range(branches))

    def forward(self, image):
        total = 0
        for use in self.uses:
            result = use(*[self.stem(image) for _ in range(use.operands)])
            # ReLU hands back a gradient in the result's own layout, and a mean a contiguous one.
            total = total + (result.relu() if len(self.uses) > 1 else result).mean()
            del result
        return total
