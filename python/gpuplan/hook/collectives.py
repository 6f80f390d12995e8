"""What ranks on simulated cards receive from one another. They are taken to be alike."""

from __future__ import annotations

import itertools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import torch.distributed as distributed

from .contents import is_on_card, read, write
from .patching import wrap

_MOST_SENT_BYTES = 4 << 20  # Seeds, names and settings are small. Weights are alike without being sent.


def fill_in(operator: Any, args: Any) -> None:
    """Gathering gives each rank its own values from all. Reducing leaves them as they are."""
    name = operator.overloadpacket.__name__
    if name in ("allgather_", "gather_"):
        for gathered, own in zip(args[0], args[1]):
            for tensor in filter(is_on_card, gathered):
                write(tensor, own)
    elif name == "_allgather_base_" and is_on_card(args[0]) and args[1].numel() > 0:
        write(args[0].view(-1, args[1].numel()), args[1].view(1, -1))


def install(unfollowed: Callable[[], Any]) -> None:
    """A broadcast is the one way in which ranks differ, so its values go through the group's own store."""
    counts: dict[str, Iterator[int]] = defaultdict(itertools.count)

    def broadcast(
        original: Callable[..., Any], tensor: Any, src: Any = None, group: Any = None, *rest: Any, **named: Any
    ) -> Any:
        work = original(tensor, src, group, *rest, **named)
        own_rank = distributed.get_rank(group)
        if not is_on_card(tensor) or tensor.nbytes > _MOST_SENT_BYTES or own_rank < 0:
            return work
        members = str(distributed.get_process_group_ranks(group or distributed.group.WORLD))
        key = f"plan {members} {next(counts[members])}"
        store = distributed.distributed_c10d._get_default_store()
        with unfollowed():
            if src == distributed.get_rank() or named.get("group_src") == own_rank:
                store.set(key, pickle.dumps(read(tensor).clone()))
            else:
                write(tensor, pickle.loads(store.get(key)))
        return work

    for owner in (distributed, distributed.distributed_c10d):
        wrap(owner, "broadcast", broadcast)
