"""How the script runs, in the spellings of plan's own options. What cannot be seen is left out."""

from __future__ import annotations

from typing import Any

import torch

_PRECISIONS = {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}


def of_layer(weight: Any) -> dict[str, str]:
    """Asked while a convolution or a linear layer runs."""
    options = {}
    if torch.is_autocast_enabled() and torch.get_autocast_dtype("cuda") != torch.float32:
        options["precision"] = "amp-" + _PRECISIONS[torch.get_autocast_dtype("cuda")]
    elif weight.dtype in _PRECISIONS:
        options["precision"] = _PRECISIONS[weight.dtype]
    if weight.dim() == 4:
        options["autotune"] = "on" if torch.backends.cudnn.benchmark else "off"
        options["deterministic"] = (
            "on" if torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled() else "off"
        )
        if weight.is_contiguous() != weight.is_contiguous(memory_format=torch.channels_last):
            options["layout"] = "nchw" if weight.is_contiguous() else "nhwc"
    return options


def of_optimizer(optimizer: Any) -> dict[str, str]:
    name = type(optimizer).__name__.lower()
    if name == "sgd" and any(group.get("momentum") for group in optimizer.param_groups):
        name = "sgd-momentum"
    if any(group.get("amsgrad") for group in optimizer.param_groups):
        return {"optimizer": "amsgrad"}
    return {"optimizer": name} if name in ("sgd", "sgd-momentum", "adam", "adamw", "rmsprop", "adagrad") else {}


def of_root(module: Any) -> dict[str, str]:
    if isinstance(module, torch.nn.parallel.DistributedDataParallel):
        return {"parallel": "ddp"}
    return {"parallel": "dp"} if isinstance(module, torch.nn.DataParallel) else {}
