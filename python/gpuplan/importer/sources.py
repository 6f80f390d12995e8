"""Builds the module that a source such as timm:NAME or FILE.py:CALLABLE names."""

from __future__ import annotations

import ast
import difflib
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from pathlib import Path
from typing import Any

from torch import nn

from .mmseg import segmentor_of
from .scopes import remembering_autocast
from .steps import ImportFailure, Size
from .subject import Subject, WithoutCuda, build, failure_from, library, subject_of


def _refuse_unknown(name: str, known: list[str], origin: str) -> None:
    if name not in known:
        near = difflib.get_close_matches(name, known, 1)
        raise ImportFailure(f"{origin} has no model {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))


def _from_torchvision(name: str, settings: dict[str, Any]) -> tuple[Any, Size, int | None]:
    models = library("torchvision").models
    _refuse_unknown(name.lower(), models.list_models(), "torchvision")
    builder = models.get_model_builder(name)
    if "weights_backbone" in inspect.signature(builder).parameters:
        settings = {"weights_backbone": None, **settings}  # The default would be downloaded.
    side = 299 if name.lower() == "inception_v3" else 224
    return build(lambda: builder(**settings)), (side, side), None


def _from_timm(name: str, settings: dict[str, Any]) -> tuple[Any, Size, int | None]:
    timm = library("timm")
    if not timm.is_model(name):
        _refuse_unknown(name, timm.list_models(), "timm")
    checkpoints = settings.pop("grad_checkpointing", False)
    module = build(lambda: timm.create_model(name, pretrained=False, **settings))
    if checkpoints:
        module.set_grad_checkpointing()
    channels, height, width = module.pretrained_cfg["input_size"]
    return module, (height, width), settings.get("in_chans", channels)


def _relative_depth(path: Path) -> int:
    """How many packages up the file's own relative imports reach."""
    tree = ast.parse(path.read_bytes(), str(path))
    return max((node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0)


def _run_file(given: str) -> Any:
    """A file that imports its neighbours by relative names runs as part of its package."""
    path = Path(os.path.abspath(given))
    if not path.is_file():
        raise ImportFailure(f"{given}: there is no such file")
    depth = _relative_depth(path)
    root = path.parents[min(depth, len(path.parents) - 1)]
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    folders = [root, path.parent] if depth else [path.parent, root]
    sys.path[:0] = [str(folders[0]), os.getcwd(), str(folders[1])]
    sys.argv = [given]
    if depth:
        return importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"))
    loader = importlib.machinery.SourceFileLoader(path.stem, given)
    namespace = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(path.stem, loader, origin=given))
    namespace.__file__ = str(path)
    sys.modules.setdefault(path.stem, namespace)
    loader.exec_module(namespace)
    return namespace


def _from_file(path: str, name: str, settings: dict[str, Any]) -> Any:
    with WithoutCuda():
        namespace = _run_file(path)
    _refuse_unknown(name, dir(namespace), path)
    found = getattr(namespace, name)
    return found if isinstance(found, nn.Module) else build(lambda: found(**settings))


def _plain_value(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


@remembering_autocast()
def load(source: str, settings: dict[str, str], size: Size | None) -> Subject:
    """`settings` become keyword arguments of the constructor; for the libraries, `classes` is `num_classes`."""
    origin, name = source.rsplit(":", 1)
    values = {key: _plain_value(text) for key, text in settings.items()}
    sys.dont_write_bytecode = True
    try:
        if source.startswith("mmseg:"):
            return segmentor_of(source.removeprefix("mmseg:"), size, values)
        if origin not in ("torchvision", "timm"):
            return subject_of(_from_file(origin, name, values), name, size)
        if "classes" in values:
            values["num_classes"] = values.pop("classes")
        module, usual_size, channels = (_from_timm if origin == "timm" else _from_torchvision)(name, values)
        return subject_of(module, name, size or usual_size, channels)
    except ImportFailure:
        raise
    except (Exception, SystemExit) as error:
        raise failure_from(error, f"building {source}") from error
