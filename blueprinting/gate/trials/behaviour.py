"""What a pass did with one input, in a form that two processes, or two releases, can compare."""

from __future__ import annotations

from collections.abc import Callable
from hashlib import sha256
from typing import Any, NamedTuple

from blueprinting.cases import Case
from blueprinting.errors import Unsupported
from blueprinting.frames import skip_reason
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.workers.watchdog import Activity, doing
from blueprinting.passes.analyses import Product
from blueprinting.schema.canonical import comparable


class Behaviour(NamedTuple):
    digest: str | None = None
    """Of the output, its lineage and its products."""
    raised: str | None = None
    """The class of an exception. If there is neither that nor a digest, the pass declined."""
    skip: str | None = None
    """The reason, if it declined by asking pytest to skip."""

    def __str__(self) -> str:
        """As a recording stores it."""
        return self.digest or (f"raised {self.raised}" if self.raised else "declined")


def behaviour_of(
    subject: Subject,
    case: Case,
    function: Callable[..., Any] | None = None,
    alike: Callable[[bytes], bytes] | None = None,
) -> Behaviour | None:
    """Run the pass, or `function` in its place. None if a pass that must come first fails.

    `alike` takes the place of `comparable`, which makes all NaNs one.
    """
    try:
        state = subject.prepared(case)
    except Blocked:
        return None
    try:
        with doing(Activity(subject.pack(case), subject.time_allowed(case.snapshot))):
            result = subject.run_bare(state, function)
        target = subject.contract.target
        content = sha256((alike or target.comparable)(target.encode(result.ir)))
        for key in subject.contract.produces:
            content.update((alike or comparable)(Product(key, result.products[key]).data))
    except Unsupported:
        return Behaviour()
    except BaseException as error:  # noqa: BLE001 - whatever it raises is its behaviour
        if reason := skip_reason(error):
            return Behaviour(skip=reason)
        return Behaviour(raised=type(error).__name__)
    return Behaviour(content.hexdigest())


def disagree(first: Behaviour | None, second: Behaviour | None) -> bool:
    return first is not None and second is not None and str(first) != str(second)
