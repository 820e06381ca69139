"""A failed transaction as a file: writing it, running it again, and shrinking it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from blueprinting.cases import Case, Reproducer
from blueprinting.errors import InputError
from blueprinting.files import PathLike, naming
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.passes.contract import Pass
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Pipeline
from blueprinting.passes.state import PassCheckpoint, PassError
from blueprinting.passes.violations import Unsettled
from blueprinting.tools.pipeline_text import parse_pipeline

ATTEMPTS = 3000


class SaveReproducer:
    """An observer that saves each failed transaction, to a .json file or into a folder.

    The PassError gets a note that says where. A failure to write never hides that error.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.saved: Path | None = None
        """The file of the latest failure."""

    def __call__(self, checkpoint: PassCheckpoint) -> None:
        pass

    def failed(self, error: PassError) -> None:
        try:
            reproducer = reproducer_of(error)
            path = self.path
            if path.suffix.lower() != ".json":
                snapshot, session = reproducer.case
                case = sha256(f"{snapshot.digest} {session.fingerprint}".encode()).hexdigest()
                path /= f"{error.pass_name}-{case[:12]}.json"
            reproducer.save(path)
        except InputError as refusal:
            error.add_note(f"no reproducer was saved: {refusal}")
        else:
            self.saved = path
            error.add_note(f"saved:  {path}")


def reproducer_of(error: PassError) -> Reproducer:
    if isinstance(cause := error.cause, Unsettled):  # no single pass would fail again
        case = Case(cause.start.snapshot, cause.start.session)
        return Reproducer(str(cause.group), case, message=str(error))
    if error.derivation is None:
        raise InputError("the first input was ill-typed, so there is no good snapshot")
    case = Case(error.derivation.snapshot, error.derivation.session)
    return Reproducer(error.pass_name, case, error.contract.digest, message=str(error))


def reproduce(reproducer: Reproducer, passes: Iterable[Pass]) -> PassError | None:
    """Run the pass or group again, after the producers of its analyses. None if it now commits."""
    return _failure(_pipeline(reproducer, passes), reproducer.case)


def reduce_failure(
    reproducer: Reproducer, passes: Iterable[Pass], *, attempts: int = ATTEMPTS
) -> Reproducer:
    """The simplest input and session, found in `attempts` runs, that fail in the same way."""
    from blueprinting.fuzzing.reducer import is_valid, reduce  # needs the whole generator

    pipeline = _pipeline(reproducer, passes)
    if (first := _failure(pipeline, reproducer.case)) is None:
        raise InputError(f"{reproducer.pass_name} does not fail on this input; nothing to reduce")
    name, symptom, latest = reproducer.pass_name, symptom_of(first), first

    def still_fails(case: Case) -> bool:
        nonlocal latest
        if (error := _failure(pipeline, case)) is None or symptom_of(error) != symptom:
            return False
        latest = error
        return True

    valid = is_valid(reproducer.case.snapshot)
    case = reduce(reproducer.case, still_fails, attempts=attempts, valid=valid)
    digest = latest.contract.digest if latest.pass_name == name else None
    return replace(reproducer, case=case, contract_digest=digest, message=str(latest))


def _pipeline(reproducer: Reproducer, passes: Iterable[Pass]) -> Pipeline:
    available = list(passes)
    with naming("pass"):
        if not (pipeline := parse_pipeline(reproducer.pass_name, available)).members:
            raise InputError("expected the name of a pass")
    return pipeline.with_producers(available)


def _failure(pipeline: Pipeline, case: Case) -> PassError | None:
    try:
        PassManager(replay=True).run(pipeline, case.snapshot, case.session)
    except PassError as error:
        return error
    return None
