"""Trainers that validate by a count of their own, which a short epoch alone would never reach."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .channel import is_simulated
from .patching import on_import, wrap


def install(batches: int) -> None:
    on_import("mmengine.runner.loops", lambda loops: _adapt_mmengine(loops, batches))
    for package in ("lightning.pytorch", "pytorch_lightning"):
        on_import(f"{package}.loops.fit_loop", _adapt_lightning)
    on_import("ultralytics.engine.trainer", _adapt_ultralytics)


def _adapt_mmengine(loops: Any, batches: int) -> None:
    def validating_every(interval: int) -> Callable[..., Any]:
        def run(original: Callable[[Any], Any], loop: Any) -> Any:
            loop.val_begin = 1
            loop.dynamic_milestones, loop.dynamic_intervals = [0], [interval]
            return original(loop)

        return run

    wrap(loops.IterBasedTrainLoop, "run", validating_every(batches))
    wrap(loops.EpochBasedTrainLoop, "run", validating_every(1))


def _adapt_lightning(fit_loop: Any) -> None:
    def set_up(original: Callable[[Any], None], loop: Any) -> None:
        trainer = loop.trainer
        trainer.val_check_interval, trainer.check_val_every_n_epoch = 1.0, 1
        if isinstance(trainer.limit_train_batches, float):  # A share of a short epoch would be no batch at all.
            trainer.limit_train_batches = 1.0
        if isinstance(trainer.limit_val_batches, float) and trainer.limit_val_batches > 0:
            trainer.limit_val_batches = 1.0
        original(loop)

    wrap(fit_loop._FitLoop, "setup_data", set_up)


def _adapt_ultralytics(trainer: Any) -> None:
    """It downloads a model to see whether AMP gives the same boxes, and trains in fp32 if not."""
    if is_simulated():
        trainer.check_amp = lambda *args, **kwargs: True
