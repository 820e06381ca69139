import shutil

import pytest

from blueprinting import InputError
from blueprinting.discovery.settings import Settings
from blueprinting.gate.engine import run_gate
from tests.pytest_blueprinting.conftest import CALC


@pytest.fixture
def settings(tmp_path):
    source = (
        (CALC / "calc.py").read_text().replace("lhs.value, rhs.value)", "rhs.value, lhs.value)")
    )
    (tmp_path / "calc.py").write_text(source)
    shutil.copytree(CALC / "docs", tmp_path / "docs")
    return Settings(tmp_path, inputs=60)


def test_one_call_gives_a_report_on_each_pass_that_was_asked_for(settings):
    fold, sweep = run_gate(
        settings, {"fold-constants": ["relation[folded]"], "remove-dead": ["results"]}
    )

    assert (fold.outcomes["relation[folded]"].status, fold.failures[0].size) == ("failed", 3)
    assert (sweep.outcomes["results"].status, sweep.tried) == ("passed", 60)


def test_an_unknown_test_is_refused_by_name(settings):
    with pytest.raises(InputError, match="did you mean results"):
        run_gate(settings, {"remove-dead": ["result"]})
