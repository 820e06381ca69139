"""Cutting a long sequence in ever smaller pieces, so that a large input shrinks in few steps."""

from collections.abc import Iterator


def halvings(length: int, *, shortest: int = 1) -> Iterator[slice]:
    """Slices that cover a sequence in halves, then in quarters, and so on down to `shortest`.

    Later pieces come first: what is late has few users, so it is the most likely to be spared.
    """
    width = length // 2
    while width >= shortest:
        for start in reversed(range(0, length, width)):
            yield slice(start, min(start + width, length))
        width //= 2
