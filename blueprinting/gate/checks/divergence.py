"""Step 8 found two outputs. Whether `replay` or `normal-form` is to name that."""

from blueprinting.fuzzing.reducer import pin
from blueprinting.gate.trials.behaviour import behaviour_of
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.passes.violations import Divergence


def is_unsteady(subject: Subject, trial: Trial, cause: Divergence) -> bool:
    """Whether `run()` or the normalizer disagrees with itself, and not only with the other."""
    if not cause.from_normalizer:
        return True
    new_instance = type(subject.pass_)().run
    rivals = ((subject.pass_.run, new_instance), (subject.contract.normalizer,) * 2)
    return any(len({behaviour_of(subject, trial.case, f) for f in pair}) > 1 for pair in rivals)


def finding_for(test: str, headline: str, trial: Trial, cause: Divergence) -> Finding:
    other = (
        pin(trial.output.adapter, cause.other) if trial.output and cause.other is not None else None
    )
    other = None if other == trial.output else other
    return Finding(test, f"{headline}: {cause}", cause=cause.__cause__, other=other)
