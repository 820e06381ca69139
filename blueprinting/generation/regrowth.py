"""Satisfying a rule about a whole list, such as "only the last is a terminator".

Such a rule says no more than yes or no. So find a tiny list that it accepts, and put the other
members back for as long as it stays silent.
"""

from collections.abc import Callable, Sequence
from typing import Any

Judge = Callable[[Sequence[Any]], int]

_LONGEST_IDIOM = 4  # members that may be acceptable only together, such as a push and its pop


def acceptable_sublist(
    members: Sequence[Any], spares: Sequence[Any], judge: Judge
) -> list[Any] | None:
    """As many of `members` as possible, in order, and perhaps a spare, with no complaint."""
    for spare in spares:
        for attempt in ([*members, spare], [spare, *members]):
            if not judge(attempt):
                return attempt
    if (thinned := _thinned(list(members), judge)) is not None:
        return thinned
    cores = [[], *([spare] for spare in spares), *([member] for member in members[:12])]
    cores += [list(members[:length]) for length in range(2, min(len(members), 8))]
    core = next((core for core in cores if not judge(core)), None)
    if core is None:
        return None
    rest = [member for member in members if not any(member is each for each in core)]
    return max(_grown([], core, rest, judge), _grown(core, [], rest, judge), key=len)


def _thinned(members: list[Any], judge: Judge) -> list[Any] | None:
    """Drop the members whose absence lowers the count, if the rule complains once for each."""
    complaints = judge(members)
    for at in reversed(range(len(members) if len(members) < 64 else 0)):
        if (fewer := judge(members[:at] + members[at + 1 :])) < complaints:
            del members[at]
            if not (complaints := fewer):
                return members
    return None


def _grown(head: list[Any], tail: list[Any], rest: list[Any], judge: Judge) -> list[Any]:
    waiting: list[Any] = []
    at, stride, refusals = 0, 1, 0
    while at < len(rest) and refusals < 12:
        if stride > 1:
            if judge([*head, *rest[at : at + stride], *tail]):
                stride //= 4
            else:
                head, at, stride = head + rest[at : at + stride], at + stride, stride * 2
            continue
        waiting, at = [*waiting, rest[at]][-_LONGEST_IDIOM:], at + 1
        refusals += 1
        for start in reversed(range(len(waiting))):
            if not judge([*head, *waiting[start:], *tail]):
                head, waiting, refusals, stride = head + waiting[start:], [], 0, 2
                break
    return head + tail
