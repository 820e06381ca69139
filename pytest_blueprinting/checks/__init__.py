"""The checks of the gate, one a file, in the order of their tests."""

from pytest_blueprinting.checks.analyses import Analyses
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.checks.contract import Contract
from pytest_blueprinting.checks.coverage import Coverage
from pytest_blueprinting.checks.docs import Docs
from pytest_blueprinting.checks.independence import Independence
from pytest_blueprinting.checks.normal_form import NormalForm
from pytest_blueprinting.checks.recorded import Recorded
from pytest_blueprinting.checks.relation import Relation
from pytest_blueprinting.checks.replay import Replay
from pytest_blueprinting.checks.results import Results
from pytest_blueprinting.checks.scale import Scale
from pytest_blueprinting.checks.transaction import Transaction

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


def check_of(test: str) -> type[Check]:
    return next(check for check in CHECKS if check.name == test.partition("[")[0])
