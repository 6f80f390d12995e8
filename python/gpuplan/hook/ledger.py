"""PyTorch's own record of its allocator on each card, with marks that say what the script was doing."""

from __future__ import annotations

import os
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from . import channel
from .course import Call
from .patching import wrap

_LEAST_BLOCK_BYTES = 512
_SEGMENT_ROWS = {
    "segment_alloc": "reserve",
    "segment_map": "reserve",
    "segment_free": "release",
    "segment_unmap": "release",
    "oom": "refusal",
}


@dataclass(eq=False)
class Stretch:
    """A part of the run in one phase. Whether it was validation shows only later, from its call."""

    phase: str
    moment: int
    call: Call | None = None
    peaks: dict[int, tuple[int, int]] = field(default_factory=dict)  # Allocated and reserved, by card.


@dataclass
class _Card:
    entry: str
    marks: list[tuple[int, Any]]
    room_bytes: int  # The least that the allocator could have had.
    limit_bytes: int = 0
    own_limit_bytes: int | None = None


def _counters(index: int) -> Any:
    return torch._C._cuda_memoryStats(index)


def _position(index: int) -> int:
    count = _counters(index)["allocation"]["all"]
    return int(count["allocated"] + count["freed"])


def _entry_of(index: int) -> str:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[index].strip() if visible else str(index)


class Ledger:
    def __init__(self) -> None:
        self.cards: dict[int, _Card] = {}
        self.stretch = Stretch("setup", 0)
        self._own_fractions: dict[int, float] = {}
        self._lock = threading.RLock()
        self._set_fraction = torch._C._cuda_setMemoryFraction
        self._get_fraction = getattr(torch._C, "_cuda_getMemoryFraction", lambda index: 1.0)
        self._reset_peaks = torch._C._cuda_resetPeakMemoryStats

    def start_recording(self) -> None:
        """Comes before the first allocation. The script's own profiling cannot switch it off afterwards."""
        torch.cuda.memory._record_memory_history("all", context=None)
        torch.cuda.memory._record_memory_history = lambda *args, **kwargs: None
        for name in ("_cuda_resetAccumulatedMemoryStats", "_accelerator_resetAccumulatedStats"):
            setattr(torch._C, name, lambda index: None)
        for name in ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"):
            setattr(torch._C, name, lambda index: self.take_peaks())
        wrap(torch._C, "_cuda_setMemoryFraction", self._keep_own_fraction)
        torch._C._cuda_getMemoryFraction = lambda index: self._own_fractions.get(index) or self._get_fraction(index)

    def _keep_own_fraction(self, original: Callable[..., None], fraction: float, index: int) -> None:
        self._own_fractions[index] = fraction
        self.use(index)
        self._limit(index)

    def use(self, index: int) -> None:
        """A card is left alone until the script uses it, since touching one makes a context there."""
        with self._lock:
            if index in self.cards:
                return
            entry = _entry_of(index)
            if entry not in channel.request()["cards"]:
                channel.refuse(f"the command uses GPU {entry}, which this trial was not given. Name it with --device")
            total_bytes = torch.cuda.get_device_properties(index).total_memory
            self._own_fractions.setdefault(index, self._get_fraction(index))  # The environment may have set one.
            self.cards[index] = _Card(entry, [(0, self.stretch)], room_bytes=total_bytes)
            self._limit(index)

    def _limit(self, index: int) -> None:
        """Holds the margin back. The context grows as kernels are loaded, so this is done again and again."""
        card = self.cards[index]
        allowed = channel.request()["cards"][card.entry]
        free_bytes, total_bytes = torch.cuda.mem_get_info(index)
        card.room_bytes = min(card.room_bytes, free_bytes + _counters(index)["reserved_bytes"]["all"]["current"])
        own_bytes = int(self._own_fractions[index] * total_bytes)
        card.own_limit_bytes = own_bytes if own_bytes < card.room_bytes else None
        limits = [card.room_bytes - allowed["margin_bytes"], allowed["most_bytes"]]
        if card.own_limit_bytes is not None:
            limits.append(own_bytes - int(own_bytes * allowed["margin_share"]) - allowed["least_margin_bytes"])
        card.limit_bytes = allowed["lifted_bytes"] or max(min(limits), 0)
        if not allowed["lifted_bytes"] or self._get_fraction(index) < 1:
            with torch.cuda.device(index):
                self._set_fraction(min(card.limit_bytes / total_bytes, 1.0), index)

    def take_peaks(self) -> None:
        with self._lock:
            for index in range(torch._C._cuda_getDeviceCount()):
                counters = _counters(index)
                now = (counters["allocated_bytes"]["all"]["peak"], counters["reserved_bytes"]["all"]["peak"])
                if now[1] > 0:
                    self.use(index)
                    allocated, reserved = self.stretch.peaks.get(index, now)
                    self.stretch.peaks[index] = (max(allocated, now[0]), max(reserved, now[1]))
                    self._reset_peaks(index)

    def begin(self, stretch: Stretch) -> None:
        with self._lock:
            self.take_peaks()
            self.stretch = stretch
            for index in self.cards:
                self._limit(index)
                self.mark(index, stretch)

    def mark(self, index: int, row: Any) -> None:
        self.use(index)
        self.cards[index].marks.append((_position(index), row))

    def mark_role(self, category: str, tensors: Iterable[Any]) -> None:
        addresses = defaultdict(list)
        for whole in tensors:
            tensor = getattr(whole, "_local_tensor", whole)  # This rank's shard.
            if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cuda and not tensor.is_sparse:
                addresses[tensor.device.index].append(tensor.data_ptr() - tensor.storage_offset() * tensor.itemsize)
        for index, found in addresses.items():
            self.mark(index, ["role", category, found])

    def mark_everywhere(self, row: Any) -> None:
        for index in list(self.cards):
            self.mark(index, row)

    def held_bytes(self) -> int:
        """Beyond the least size of each block."""
        counters = [_counters(index) for index in list(self.cards)]
        blocks, held_bytes = (
            sum(each[key]["all"]["current"] for each in counters) for key in ("allocation", "allocated_bytes")
        )
        return int(held_bytes - blocks * _LEAST_BLOCK_BYTES)

    def requests(self) -> int:
        return sum(map(_position, list(self.cards)))

    def was_refused_memory(self) -> bool:
        return any(_counters(index)["num_ooms"] > 0 for index in list(self.cards))

    def reveal_blas_workspaces(self) -> None:
        """Only for the end of a trial: what is freed after this mark was cuBLAS's."""
        self.mark_everywhere(["blas"])
        torch._C._cuda_clearCublasWorkspaces()

    def report(self, describe: Callable[[Stretch], list[Any]]) -> list[dict[str, Any]]:
        """`describe` gives the phase and the step of a stretch."""
        with self._lock:
            self.take_peaks()
            traces = torch.cuda.memory._snapshot()["device_traces"]
            for index, trace in enumerate(traces):
                if any(event["action"] == "oom" for event in trace):  # It may have been its very first request.
                    self.use(index)
            reports = []
            for index, card in sorted(self.cards.items()):
                self._limit(index)
                marks = [
                    (at, ["phase", *describe(row), *row.peaks.get(index, (0, 0))] if isinstance(row, Stretch) else row)
                    for at, row in card.marks
                ]
                reports.append(
                    {
                        "entry": card.entry,
                        "room_bytes": card.room_bytes,
                        "limit_bytes": card.limit_bytes,
                        "own_limit_bytes": card.own_limit_bytes,
                        "expandable": any(event["action"] == "segment_map" for event in traces[index]),
                        "rows": _merged(traces[index], marks),
                    }
                )
            return reports


def _merged(trace: list[dict[str, Any]], marks: list[tuple[int, Any]]) -> list[Any]:
    """A mark's position is the number of allocations and frees that came before it."""
    rows = []
    waiting = deque(marks)
    position = 0
    for event in trace:
        action = event["action"]
        if action == "free_completed":
            rows.append(["free", event["addr"]])
            continue
        while waiting and waiting[0][0] <= position:
            rows.append(waiting.popleft()[1])
        position += action in ("alloc", "free_requested")
        if action == "alloc":
            rows.append(["allocate", event["addr"], event["size"], event["stream"]])
        elif action in _SEGMENT_ROWS:
            rows.append([_SEGMENT_ROWS[action], event["size"]])
    return rows + [row for _, row in waiting]
