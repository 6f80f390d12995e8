"""Lists the operators of one batch on a simulated card. planner/trial/seen_work.cpp works out what they take.

It reads PyTorch's execution trace, since under a dispatch mode the backward pass would take other memory.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch._C import _profiler

from .patching import wrap

_ARITHMETIC = re.compile(
    r"aten::(convolution(_backward)?|mm|addmm|bmm|baddbmm|_addmm_activation|_scaled_dot_product_\w+_attention(_backward)?)$"
)
_IDLE = re.compile(r"aten::(_?(new_)?empty.*|resize.*|set_|record_stream|_local_scalar_dense|is_.*|_reshape_alias)$")
_VIEW = re.compile(r"-> \(?Tensor\(a\)")
_PHASES = {"autograd::engine": "backward", "Optimizer.step": "optimizer"}


@functools.lru_cache(maxsize=None)
def _has_own_kernel(schema: str) -> bool:
    name = schema.partition("(")[0]
    return bool(torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CUDA"))


def _tensors(value: Any, shape: Any, kind: str, strides: Any) -> Iterator[Any]:
    """Each is its shape, its strides, the name and size of its type, and its device."""
    if kind.startswith("Tensor("):
        yield [shape, strides or [], kind[len("Tensor(") : -1], value[4], value[5]]
    elif kind.startswith("GenericList[Tensor("):
        kinds = kind[len("GenericList[") : -1].split(",")
        for at, each in enumerate(value):
            yield from _tensors(each, shape[at], kinds[at], strides and strides[at])


def _on_card(operands: dict[str, Any]) -> list[Any]:
    """Those that are absent or on the host stand as None."""
    strides = operands.get("strides") or [None] * len(operands["values"])
    listed = zip(operands["values"], operands["shapes"], operands["types"], strides)
    return [tensor if tensor[-1].startswith("cuda") else None for each in listed for tensor in _tensors(*each)]


def _row(node: dict[str, Any], phase: str) -> dict[str, Any]:
    inputs = node["inputs"]
    return {
        "name": node["name"].partition("::")[2],
        "phase": phase,
        "inputs": _on_card(inputs),
        "outputs": _on_card(node["outputs"]),
        "lists": [
            value for value, kind in zip(inputs["values"], inputs["types"]) if kind.startswith("GenericList[Int")
        ],
        "flags": [value for value, kind in zip(inputs["values"], inputs["types"]) if kind == "Bool"],
    }


def kernels_in(nodes: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The outermost operators that launch a kernel of their own, in the order they ran."""
    nodes = sorted(nodes, key=lambda node: node["id"])
    children = defaultdict(list)
    known = {node["id"] for node in nodes}
    for node in nodes:
        has_parent = node["ctrl_deps"] in known and not node["name"].startswith("[pytorch|")
        children[node["ctrl_deps"] if has_parent else None].append(node)

    def rows_of(node: dict[str, Any], phase: str) -> list[tuple[int, dict[str, Any]]]:
        name = node["name"]
        schema = next((each["value"] for each in node["attrs"] if each["name"] == "op_schema"), "")
        phase = next((its for start, its in _PHASES.items() if name.startswith(start)), phase)
        if _IDLE.match(name):
            return []
        inner = (
            [] if _ARITHMETIC.match(name) else [row for child in children[node["id"]] for row in rows_of(child, phase)]
        )
        if not schema or _VIEW.search(schema) or name.startswith("c10d"):
            return inner
        wraps_arithmetic = any(_ARITHMETIC.match("aten::" + row["name"]) for _, row in inner)
        is_kernel = _has_own_kernel(schema) if children[node["id"]] and name != "aten::copy_" else True
        return (
            [(node["id"], _row(node, phase))]
            if _ARITHMETIC.match(name) or (is_kernel and not wraps_arithmetic)
            else inner
        )

    rows = sorted((row for node in children[None] for row in rows_of(node, "forward")), key=lambda row: row[0])
    return [row for _, row in rows if any(row["inputs"] + row["outputs"])]


def _tf32_choices() -> dict[str, bool]:
    """From PyTorch 2.9, reading the older switches is an error in a script that has set the newer ones."""
    cudnn: Any = torch.backends.cudnn
    products: Any = torch.backends.cuda.matmul
    if hasattr(cudnn, "conv"):
        return {"tf32": cudnn.conv.fp32_precision == "tf32", "tf32_products": products.fp32_precision == "tf32"}
    return {"tf32": cudnn.allow_tf32, "tf32_products": products.allow_tf32}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """PyTorch announces each start and end of a trace on standard error, which is the command's own log."""
    kept = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


class OperatorList:
    def __init__(self) -> None:
        self._is_tracing = False
        self._is_scripts_own = False
        self._seen: dict[str, Any] = {}
        wrap(torch.profiler.ExecutionTraceObserver, "register_callback", self._give_way)

    def _give_way(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A process has only one trace, and PyTorch crashes if a script's own is taken from it."""
        self.reset()
        self._is_scripts_own = True
        return original(*args, **kwargs)

    @staticmethod
    def _path() -> str:
        return os.path.join(os.environ["PLAN_TRIAL_REPORTS"], f"{os.getpid()}.trace")

    def _stop(self) -> None:
        if self._is_tracing:
            with _quietly():
                _profiler._remove_execution_trace_observer()
        self._is_tracing = False

    def start(self) -> None:
        self._stop()
        if self._is_scripts_own:
            return
        with _quietly():
            self._is_tracing = _profiler._add_execution_trace_observer(self._path())
            _profiler._enable_execution_trace_observer()

    def finish(self, batches: int) -> bool:
        self._seen = {"batches": batches, **_tf32_choices()} if self._is_tracing else {}
        self._stop()
        return True

    def reset(self) -> None:
        self._stop()
        self._seen = {}

    def report(self) -> dict[str, Any]:
        if not self._seen:
            return {}
        gc.disable()  # The process is ending, and collecting would take most of the time of reading the trace.
        with open(self._path(), encoding="utf-8") as file:
            return {**self._seen, "operators": kernels_in(json.load(file, strict=False)["nodes"])}
