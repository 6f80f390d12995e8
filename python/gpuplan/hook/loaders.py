"""Ends each pass over a loader early, so that the script soon reaches its own validation. The length stays true."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from torch.utils.data import DataLoader, IterableDataset
from torch.utils.data.dataloader import _BaseDataLoaderIter

from . import channel, consumers, places
from .course import PATIENCE_FOR_OPTIMIZER, Course, Epoch
from .patching import wrap
from .rising import has_just_risen

# More than are gathered for one step.
_MOST_UNUSED_IMAGES = 4096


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
        self._loaders.on_request(self._epoch)
        if self._loaders.may_cut(self._epoch, sys._getframe(1)):
            channel.note_interference("shortened")
            raise StopIteration
        try:
            batch = next(self._batches)
        except StopIteration:
            self._epoch.whole_items = self._epoch.items
            raise
        self._epoch.items += 1
        return batch


class Loaders:
    def __init__(self, course: Course, batches: int, on_request: Callable[[Epoch], None]) -> None:
        self._course = course
        self._batches = batches
        self.on_request = on_request
        self._largest_batches: dict[int, int] = {}  # By data set, since an iterator does not know its loader.

    def install(self) -> None:
        self._shorten(DataLoader)
        DataLoader.__init_subclass__ = classmethod(lambda kind, **options: self._shorten(kind))
        wrap(_BaseDataLoaderIter, "_next_index", self._count_indices)

    def _shorten(self, kind: Any) -> None:
        """Only the outermost method is changed: a subclass may build an endless loader on that of its base."""

        def iterate(original: Callable[[Any], Iterator[Any]], loader: Any) -> Iterator[Any]:
            if type(loader).__iter__ is not vars(kind)["__iter__"]:
                return original(loader)
            return _ShortEpoch(original(loader), Epoch(loader, places.here(), _length(loader)), self)

        if "__iter__" in vars(kind):
            wrap(kind, "__iter__", iterate)

    def _count_indices(self, original: Callable[[Any], Any], iterator: Any) -> Any:
        indices = original(iterator)
        if isinstance(indices, list):
            key = id(iterator._dataset)
            self._largest_batches[key] = max(self._largest_batches.get(key, 0), len(indices))
        return indices

    def may_cut(self, epoch: Epoch, consumer: FrameType) -> bool:
        if channel.request()["pace"] == "natural" or not epoch.fetches:
            return False
        return self._has_had_enough(epoch, consumer) and consumers.takes_end(consumer)

    def _has_had_enough(self, epoch: Epoch, consumer: FrameType) -> bool:
        if self._course.trains_on(epoch):
            # Training on a stream of unknown length may be the whole run.
            is_long = epoch.uses >= self._batches and epoch.whole_items is not None
            return is_long and self._course.has_stepped_in(epoch) and not self._course.owes_steps()
        # A pile can be projected only to an end that is known.
        if epoch.whole_items is None and has_just_risen(epoch.held_bytes):
            return False
        if epoch.uses > 0:
            return epoch.uses >= self._batches
        # No network has run yet: the pass may be for statistics, or its items are being gathered.
        images = max(self.largest_batch(epoch.loader), 1)
        if images > 1 and consumers.takes_one_by_one(consumer):
            return epoch.items >= self._batches
        return epoch.items >= max(PATIENCE_FOR_OPTIMIZER, _MOST_UNUSED_IMAGES // images, self._batches)

    def length_of(self, epoch: Epoch, is_under_way: bool) -> int | None:
        """In batches. A script that leaves a pass before the trial cuts it has ended it."""
        if epoch.batches() < self._batches and not is_under_way:
            return epoch.batches()
        return None if epoch.whole_items is None else -(-epoch.whole_items // epoch.items_in_batch())

    def largest_batch(self, loader: Any) -> int:
        return self._largest_batches.get(id(loader.dataset), 0)


def _length(loader: Any) -> int | None:
    with contextlib.suppress(TypeError, NotImplementedError):
        return len(loader)
    return None


def images_in_epoch(loader: Any) -> int | None:
    """None where that has no end or is not known. It uses up the sampler, so it is for the end of a trial."""
    sampler = loader.sampler
    if loader.batch_size is None or isinstance(loader.dataset, IterableDataset) or not hasattr(sampler, "__len__"):
        return None
    count = len(sampler)
    return count if next(itertools.islice(sampler, count, None), None) is None else None
