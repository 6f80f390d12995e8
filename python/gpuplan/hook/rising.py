"""Whether the memory that a script holds is going up. Each figure leaves out the least size of a block, so that a list
of losses does not count."""

from __future__ import annotations

from collections.abc import Sequence

_RISES_IN_A_ROW = 3


def has_just_risen(held_bytes: Sequence[int]) -> bool:
    last = held_bytes[-_RISES_IN_A_ROW - 1 :]
    return len(last) > _RISES_IN_A_ROW and all(before < after for before, after in zip(last, last[1:]))


def lasting_rise_bytes(held_bytes: Sequence[int]) -> int:
    """From one figure to the next. It goes by the least of each third, so what is let go again does not count."""
    third = len(held_bytes) // 3
    if third == 0:
        return 0
    recent = held_bytes[-3 * third :]
    first, second, last = (min(recent[start : start + third]) for start in range(0, 3 * third, third))
    return max(min(second - first, last - second), 0) // third
