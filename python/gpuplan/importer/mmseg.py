"""The network of an MMSegmentation config, built by the user's own MMSegmentation, with no data and no weights."""

from __future__ import annotations

import importlib
import os
import sys
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .steps import ImportFailure, Size, Unmodelled
from .subject import Subject, build, library, subject_of


def _stand_in_for_compiled_operators() -> None:
    """MMSegmentation imports mmcv.ops even where it uses none, and mmcv-lite has none."""

    def missing(name: str) -> Any:
        def refuse(*_: Any, **__: Any) -> None:
            raise Unmodelled(f"cannot model mmcv.ops.{name}, which is a compiled operator")

        if name.startswith("__"):
            raise AttributeError(name)
        return refuse

    try:
        importlib.import_module("mmcv.ops")
    except ImportError:
        sys.modules["mmcv.ops"] = stand_in = types.ModuleType("mmcv.ops")
        vars(stand_in)["__getattr__"] = missing


def _dicts_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for item in list(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()):
        yield from _dicts_in(item)


def _without_weights(model: dict[str, Any]) -> None:
    for part in _dicts_in(model):
        if part.get("type") == "TIMMBackbone":  # It downloads them as it is built. The others wait for init_weights.
            part["pretrained"] = False


def _training_size(config: Any) -> Size:
    crops = (
        step["crop_size"] for step in _dicts_in(config.get("train_dataloader")) if step.get("type") == "RandomCrop"
    )
    size = next(crops, None) or (config.model.get("data_preprocessor") or {}).get("size") or config.get("crop_size")
    if size is None:
        raise ImportFailure(f"{config.filename}: the config has no crop size; give the size for training with --input")
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _forward(model: Any, image: torch.Tensor) -> torch.Tensor:
    """The total loss in training, and in eval mode the scores for one whole image or window."""
    batch, size = image.shape[0], image.shape[2:]
    shapes = {"img_shape": size, "ori_shape": size, "pad_shape": size}
    if not model.training:
        scores: torch.Tensor = model.encode_decode(image, [shapes] * batch)
        return scores
    labels = torch.empty(batch, 1, *size, dtype=torch.int64, device=image.device)
    samples = [library("mmseg.structures").SegDataSample(metainfo=shapes) for _ in range(batch)]
    # Each head stacks the labels of the samples, which would be other steps for each batch size.
    heads = [module for module in model.modules() if hasattr(module, "_stack_batch_gt")]
    for head in heads:
        has_edges = type(head).__name__ == "PIDHead"
        head._stack_batch_gt = lambda _, has_edges=has_edges: (
            (labels.clone(), labels.clone()) if has_edges else labels.clone()
        )
    try:
        losses = model.loss(image, samples)
    finally:
        for head in heads:
            del head._stack_batch_gt
    parts = [part.mean() for name, value in losses.items() if "loss" in name for part in tree_leaves(value)]
    total: torch.Tensor = sum(parts[1:], parts[0])
    return total


def _description_lines(model: Any) -> list[str]:
    test = model.test_cfg or {}
    window = list(test["crop_size"]) if test.get("mode") == "slide" else []
    stride = list(test.get("stride", [])) if window else []
    padding = getattr(model.data_preprocessor, "test_cfg", None) or {}
    least = padding.get("size") or (1, 1)
    lines = [
        "include: parts/mmsegmentation-test.yaml",
        f"parameters: {{classes: {model.num_classes}, window_size: {window}, window_stride: {stride}}}",
    ]
    if window or padding:
        lines += ["testing:", f"  any_size: {str(bool(window)).lower()}"]
        for side, padded in zip(("height", "width"), least, strict=True):
            scaled = f"max(int(image_{side} * scale + 0.5), {padded})"
            lines.append(f"  {side}: round_up({scaled}, {padding.get('size_divisor') or 1})")
    return lines


def segmentor_of(path: str, size: Size | None, overrides: dict[str, Any]) -> Subject:
    """`overrides` are as MMSegmentation's --cfg-options."""
    if not os.path.isfile(path):
        raise ImportFailure(f"{path}: there is no such file")
    sys.path.insert(0, os.getcwd())  # For its custom_imports.
    engine = library("mmengine")
    library("mmcv", "mmcv-lite")
    _stand_in_for_compiled_operators()
    models = library("mmseg.registry", "mmsegmentation").MODELS
    library("mmseg.models", "ftfy regex")
    config = engine.Config.fromfile(path)
    config.merge_from_dict(overrides)
    if "model" not in config:
        raise ImportFailure(f"{path}: the config has no 'model'")
    engine.init_default_scope(config.get("default_scope", "mmseg"))
    _without_weights(config.model)
    model = library("mmengine.model").revert_sync_batchnorm(build(lambda: models.build(config.model)))
    model.__class__ = type(type(model).__name__, (type(model),), {"forward": _forward})
    subject = subject_of(
        model, Path(path).stem, size or _training_size(config), config.model.backbone.get("in_channels")
    )
    subject.under_part = _description_lines(model)
    subject.fixed_parameters = {"classes": model.num_classes}
    return subject
