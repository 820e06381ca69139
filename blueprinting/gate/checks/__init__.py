"""The checks of the gate, one a file, in the order of their tests."""

from blueprinting.gate.checks.analyses import Analyses
from blueprinting.gate.checks.check import Check, Concern, check_name
from blueprinting.gate.checks.contract import Contract
from blueprinting.gate.checks.coverage import Coverage
from blueprinting.gate.checks.docs import Docs
from blueprinting.gate.checks.independence import Independence
from blueprinting.gate.checks.normal_form import NormalForm
from blueprinting.gate.checks.recorded import Recorded
from blueprinting.gate.checks.relation import Relation
from blueprinting.gate.checks.replay import Replay
from blueprinting.gate.checks.results import Results
from blueprinting.gate.checks.scale import Scale
from blueprinting.gate.checks.transaction import Transaction

CHECKS: tuple[type[Check], ...] = (
    Contract,
    Docs,
    Transaction,
    NormalForm,
    Relation,
    Replay,
    Analyses,
    Results,
    Independence,
    Scale,
    Coverage,
    Recorded,
)
COLUMNS = sorted(column for check in CHECKS for column in check.columns)


def check_of(test: str) -> type[Check]:
    return next(check for check in CHECKS if check.name == check_name(test))


def test_for(concern: Concern) -> str:
    return next(check.name for check in CHECKS if check.answers_for is concern)
