"""Satisfying a rule about a whole list, such as "only the last is a terminator".

Such a rule says no more than yes or no. So find a tiny list that it accepts, and put the other
members back for as long as it stays silent.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from msgspec.structs import force_setattr

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.calibration import fair_share
from blueprinting.fuzzing.drafting.outline import lengths
from blueprinting.schema.reflection import concrete, own_fields
from blueprinting.schema.shapes import Many, Records
from blueprinting.schema.traversal import descendants, is_entity_list, nesting_fields

if TYPE_CHECKING:
    from blueprinting.fuzzing.repair.sweep import Sweep

Judge = Callable[[Sequence[Any]], int]

_LONGEST_IDIOM = 4  # members that may be acceptable only together, such as a push and its pop


def prune(sweep: Sweep, record: Any) -> bool:
    """A rule about what is nested in `record`: blame whom it names, or regrow its lists."""
    lists = [n for n, shape in nesting_fields(type(record)).items() if is_entity_list(shape)]
    if not nesting_fields(type(record)):
        return False
    words = {
        word for text in sweep.draft.complaints(record) for word in re.findall(r"[\w.]*\w", text)
    }
    named = words.intersection(entity.id for entity in descendants(record))
    if named and sweep.chance() < 0.7:
        sweep.blamed |= named
        return True
    for name in reversed(lists):
        if _regrow(sweep, record, name):
            return True
    inside = descendants(record)
    sweep.blamed |= {sweep.pick(inside).id for _ in range(min(2, len(inside)))}
    return sweep.chance() < 0.7


def _regrow(sweep: Sweep, record: Any, name: str) -> bool:
    shape, original = own_fields(type(record))[name], getattr(record, name)
    assert isinstance(shape, Many) and isinstance(shape.item, Records)
    classes = [cls for cls in concrete(shape.item) if not nesting_fields(cls)]
    kinds = sum(round(fair_share(cls) ** 2) + len(outline.literal_fields(cls)) for cls in classes)
    spares = [
        sweep.fresh(sweep.pick(classes), record, name, None) for _ in range(min(20, 2 * kinds))
    ]
    spares = [spare for spare in spares if spare is not None]
    present = {entity.id: entity for entity in (*original, *spares)}

    def count_complaints(members: Sequence[Any]) -> int:
        wanted = {entity.id: entity for entity in members}
        for id in present.keys() - wanted.keys():
            sweep.draft.remove(present.pop(id))
        force_setattr(record, name, tuple(members))
        for id in [id for id in wanted if id not in present]:
            present[id] = wanted[id]
            sweep.draft.enter(wanted[id], record, name)
        return len(sweep.draft.complaints(record)) + (len(members) < lengths(shape)[0])

    members = _acceptable_sublist(original, spares, count_complaints)
    count_complaints(original if members is None else members)
    return members is not None


def _acceptable_sublist(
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
