"""Finds the largest batch and input size that fit on your GPUs. The planning is done by the `plan` binary."""

from .api import PlanError, estimate, plan

__all__ = ["PlanError", "estimate", "plan"]
