"""Step 8 found two outputs. Whether `replay` or `normal-form` is to name that."""

from blueprinting.generation.reduction import pin
from blueprinting.passes.violations import Divergence
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial


def is_unsteady(subject: Subject, trial: Trial, cause: Divergence) -> bool:
    """Whether `run()` or the normalizer disagrees with itself, and not only with the other."""
    if not cause.from_normalizer:
        return True
    new_instance = type(subject.pass_)().run
    rivals = ((subject.pass_.run, new_instance), (subject.contract.normalizer,) * 2)
    return any(len({subject.fingerprint(trial.case, f) for f in pair}) > 1 for pair in rivals)


def finding_for(test: str, headline: str, trial: Trial, cause: Divergence) -> Finding:
    other = (
        pin(trial.output.adapter, cause.other) if trial.output and cause.other is not None else None
    )
    other = None if other == trial.output else other
    return Finding(test, f"{headline}: {cause}", cause=cause.__cause__, other=other)
