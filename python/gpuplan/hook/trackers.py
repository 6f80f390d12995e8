"""plan switches trackers off in the environment. For these two, what a script says itself would count for more."""

from __future__ import annotations

from typing import Any

from .patching import on_import, wrap


def install() -> None:
    on_import("wandb", _disable_wandb)
    on_import("mlflow", _keep_mlflow_local)


def _disable_wandb(wandb: Any) -> None:
    if hasattr(wandb, "init"):
        wrap(wandb, "init", lambda original, *args, **kwargs: original(*args, **{**kwargs, "mode": "disabled"}))


def _keep_mlflow_local(mlflow: Any) -> None:
    mlflow.set_tracking_uri = lambda uri: None
