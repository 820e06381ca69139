"""`--pdb`: the pass ran in a worker, so run it again here, for the debugger to land in."""

from __future__ import annotations

import sys
from types import FrameType, TracebackType
from typing import Any

from pytest_blueprinting.failures import users_frames
from pytest_blueprinting.subject import Subject, is_users
from pytest_blueprinting.trial import Trial
from pytest_blueprinting.verdicts import Failure


def raise_inside_the_pass(subject: Subject, failure: Failure, error: Exception) -> None:
    """Raise `error` from the frame that raised, or else from the pass as it returns."""
    if failure.input is None or failure.fatal:
        return
    trial = Trial(subject, subject.unpack(failure.input))
    cause: BaseException | None = trial.error or trial.escape
    while cause is not None:
        if cause.__cause__ is None and users_frames(cause):
            raise error.with_traceback(cause.__traceback__)
        cause = cause.__cause__
    outermost: list[FrameType] = []

    def on_event(frame: FrameType, event: str, argument: Any) -> Any:
        if not outermost and is_users(frame.f_code.co_filename):
            outermost.append(frame)
        if frame not in outermost:
            return None
        if event == "return":
            traceback = TracebackType(None, frame, frame.f_lasti, frame.f_lineno)
            error.with_traceback(traceback)
        return on_event

    previous = sys.gettrace()
    sys.settrace(on_event)
    try:
        subject.run_bare(trial.before)
    finally:
        sys.settrace(previous)
    raise error
