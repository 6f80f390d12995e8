"""Which of PyTorch's errors mean that the setting is too large."""

from __future__ import annotations

from collections.abc import Callable

# How cuDNN, cuBLAS and the driver say that memory ran out. The assertion is what PyTorch raises instead on MIG and Jetson.
_OUT_OF_MEMORY = ("out of memory", "_ALLOC_FAILED", "DEVICE_ALLOCATION_FAILED", "NVML_SUCCESS == r INTERNAL ASSERT")
# cuDNN says this for want of workspace, and also of a layer that it cannot run.
_NO_ENGINE = "unable to find an engine"
_INDEX_LIMIT = ("32BitIndexMath", "32-bit index", "INT_MAX", "integer out of range")


def ending_for(message: str, was_refused_memory: Callable[[], bool]) -> str | None:
    """None for a fault of the script's own."""
    is_on_card = "CUDA" in message or "CUBLAS" in message or "CUDNN" in message
    if is_on_card and any(words in message for words in _OUT_OF_MEMORY):
        return "out-of-memory"
    if _NO_ENGINE in message and was_refused_memory():
        return "out-of-memory"
    return "index-limit" if any(words in message for words in _INDEX_LIMIT) else None
