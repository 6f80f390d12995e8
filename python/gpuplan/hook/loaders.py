"""Cuts epochs short, so that the script reaches its own validation within a few steps."""

from __future__ import annotations

import contextlib
import dis
import itertools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from torch.utils.data import DataLoader, IterableDataset
from torch.utils.data.dataloader import _BaseDataLoaderIter

from . import places
from .course import Course, Epoch
from .patching import wrap
from .rising import has_just_risen


def _is_in_loop(frame: FrameType) -> bool:
    names = (dis.opname[code] for code in frame.f_code.co_code[frame.f_lasti :: 2])
    return next(name for name in names if name != "EXTENDED_ARG") in ("FOR_ITER", "SEND", "YIELD_FROM")


class _ShortEpoch:
    def __init__(self, batches: Iterator[Any], epoch: Epoch, loaders: Loaders) -> None:
        self._batches = batches
        self._epoch = epoch
        self._loaders = loaders

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batches, name)

    def __len__(self) -> int:
        return len(self._epoch.loader)

    def __iter__(self) -> _ShortEpoch:
        return self

    def __next__(self) -> Any:
        self._loaders.on_fetch(self._epoch)
        # A script that calls next() itself may count on more batches, and would crash without them.
        if self._loaders.has_had_enough(self._epoch) and _is_in_loop(sys._getframe(1)):
            raise StopIteration
        try:
            batch = next(self._batches)
        except StopIteration:
            self._epoch.length = self._epoch.batches
            raise
        self._epoch.batches += 1
        return batch


class Loaders:
    def __init__(self, course: Course, batches: int, on_fetch: Callable[[Epoch], None]) -> None:
        self._course = course
        self._batches = batches
        self.on_fetch = on_fetch
        self._whole_lengths: dict[int, int] = {}
        self._largest_batches: dict[int, int] = {}  # By data set, since an iterator does not know its loader.

    def install(self) -> None:
        self._shorten(DataLoader)
        DataLoader.__init_subclass__ = classmethod(lambda kind, **options: self._shorten(kind))
        wrap(_BaseDataLoaderIter, "_next_index", self._count_indices)

    def _shorten(self, kind: Any) -> None:
        """Only the outermost method is changed: a subclass may build an endless loader on that of its base."""

        def is_outermost(loader: Any, name: str) -> bool:
            return getattr(type(loader), name) is vars(kind)[name]

        def length(original: Callable[[Any], int], loader: Any) -> int:
            whole = original(loader)
            if not is_outermost(loader, "__len__"):
                return whole
            self._whole_lengths[id(loader)] = whole
            return min(whole, self._batches)

        def iterate(original: Callable[[Any], Iterator[Any]], loader: Any) -> Iterator[Any]:
            if not is_outermost(loader, "__iter__"):
                return original(loader)
            return _ShortEpoch(original(loader), Epoch(loader, places.here(), length=self._whole_length(loader)), self)

        for name, around in (("__len__", length), ("__iter__", iterate)):
            if name in vars(kind):
                wrap(kind, name, around)

    def _count_indices(self, original: Callable[[Any], Any], iterator: Any) -> Any:
        indices = original(iterator)
        if isinstance(indices, list):
            key = id(iterator._dataset)
            self._largest_batches[key] = max(self._largest_batches.get(key, 0), len(indices))
        return indices

    def _whole_length(self, loader: Any) -> int | None:
        self._whole_lengths.pop(id(loader), None)  # It may be that of a loader which is gone.
        with contextlib.suppress(TypeError, NotImplementedError):
            len(loader)
        return self._whole_lengths.get(id(loader))

    def has_had_enough(self, epoch: Epoch) -> bool:
        if len(epoch.fetches) <= self._batches:
            return False
        if not self._course.trains_on(epoch):
            # A pile can be projected only to an end that is known.
            return epoch.length is not None or not has_just_risen(epoch.held_bytes)
        # Training on a stream of unknown length may be the whole run.
        return epoch.length is not None and self._course.has_stepped_in(epoch) and not self._course.owes_steps()

    def length_of(self, epoch: Epoch, is_under_way: bool) -> int | None:
        """A script that leaves a pass before the trial cuts it has ended it."""
        return epoch.batches if epoch.batches < self._batches and not is_under_way else epoch.length

    def largest_batch(self, loader: Any) -> int:
        return self._largest_batches.get(id(loader.dataset), 0)


def images_in_epoch(loader: Any) -> int | None:
    """None where that has no end or is not known. It uses up the sampler, so it is for the end of a trial."""
    sampler = loader.sampler
    if loader.batch_size is None or isinstance(loader.dataset, IterableDataset) or not hasattr(sampler, "__len__"):
        return None
    count = len(sampler)
    return count if next(itertools.islice(sampler, count, None), None) is None else None
