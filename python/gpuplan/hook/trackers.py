"""Keeps a job from reporting itself or uploading its weights. plan switches most trackers off in the environment.
These have no such switch, or let the script overrule it."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from .patching import on_import, wrap

_LOCAL_MLFLOW = os.environ.get("MLFLOW_TRACKING_URI")  # As plan has set it.

# The Hub's methods that only read. It gains new ways to write often, so it is these that are listed.
_READING_STARTS = ("get_", "list_", "fetch_", "inspect_", "search_", "read_", "parse_", "resolve_", "verify_")
_READING_PARTS = ("_info", "_exists", "download", "whoami", "auth_check", "run_as_future")


def install() -> None:
    on_import("wandb", _forcing("init", mode="disabled"))
    on_import("swanlab", _forcing("init", mode="disabled"))
    on_import("neptune", _forcing("Run.__init__", mode="debug"))
    on_import("comet_ml", _forcing("Experiment.__init__", disabled=True))
    on_import("mlflow", _keep_mlflow_local)
    on_import("ultralytics.utils.callbacks.platform", _drop_callbacks)
    on_import("ultralytics.utils.callbacks.hub", _drop_callbacks)
    on_import("huggingface_hub.hf_api", _make_hub_read_only)


def _forcing(function: str, **forced: Any) -> Callable[[Any], None]:
    """A module of the user's that only shares the tracker's name is left alone."""

    def patch(module: Any) -> None:
        *owners, name = function.split(".")
        with contextlib.suppress(AttributeError):
            owner = functools.reduce(getattr, owners, module)
            wrap(owner, name, lambda original, *args, **kwargs: original(*args, **{**kwargs, **forced}))

    return patch


def _keep_mlflow_local(mlflow: Any) -> None:
    def connect(original: Callable[..., None], client: Any, *_: Any, **__: Any) -> None:
        original(client, _LOCAL_MLFLOW, _LOCAL_MLFLOW)

    if hasattr(mlflow, "MlflowClient"):
        mlflow.set_tracking_uri(_LOCAL_MLFLOW)  # This counts for more than a variable that the script sets.
        mlflow.set_tracking_uri = lambda uri: None
        wrap(mlflow.MlflowClient, "__init__", connect)


def _drop_callbacks(module: Any) -> None:
    module.callbacks.clear()


def _make_hub_read_only(hub: Any) -> None:
    """Every library's push_to_hub ends in these methods."""
    for name, method in inspect.getmembers(hub.HfApi, inspect.isfunction):
        if name.startswith(("_", *_READING_STARTS)) or any(part in name for part in _READING_PARTS):
            continue
        setattr(hub.HfApi, name, _pretending(hub, method))
        if hasattr(hub, name):  # The function of that name is already bound to the old method.
            setattr(hub, name, getattr(hub.api, name))


def _pretending(hub: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def pretend(api: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.pop("run_as_future", False):
            return api.run_as_future(pretend, api, *args, **kwargs)
        given = inspect.signature(method).bind_partial(api, *args).arguments
        repository = kwargs.get("repo_id") or given.get("repo_id") or "model"
        address = f"{api.endpoint}/{repository if '/' in repository else 'user/' + repository}"
        if method.__name__ == "create_repo":
            return hub.RepoUrl(address, endpoint=api.endpoint)
        commit = "0" * 40
        return hub.CommitInfo(
            commit_url=f"https://huggingface.co/user/model/commit/{commit}",
            commit_message="Not uploaded, since plan started this run",
            commit_description="",
            oid=commit,
        )

    return pretend
