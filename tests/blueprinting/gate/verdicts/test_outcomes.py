from pathlib import Path

import pytest

from blueprinting.discovery.settings import KnownFailure, Settings
from blueprinting.gate.verdicts.outcomes import checked_nothing, outcome_of, stale_known_failures
from blueprinting.gate.verdicts.report import PASSED, Outcome, Report, Verdict, share

FAILED = Verdict.failed("transaction", "fold raised KeyError")


def ends(verdicts, selected=None, known=(), **fields):
    report = Report(name="fold", verdicts=verdicts, **fields)
    settings = Settings(Path(), known_failures=tuple(map(KnownFailure.parse, known)))
    selected = list(verdicts) if selected is None else selected
    return {test: outcome_of(report, test, selected, settings).status for test in selected}


def test_a_blocked_check_is_a_skip_beside_its_blocker():
    verdicts = {"transaction": FAILED, "results": Verdict.blocked_by("transaction")}

    assert ends(verdicts) == {"transaction": "failed", "results": "skipped"}


def test_a_blocked_check_fails_when_its_blocker_was_not_selected():
    verdicts = {"transaction": FAILED, "results": Verdict.blocked_by("transaction")}

    assert ends(verdicts, selected=["results"]) == {"results": "failed"}


def test_a_known_failure_excuses_its_own_test_alone():
    verdicts = {"transaction": FAILED, "results": FAILED, "replay": PASSED}

    assert ends(verdicts, known=["fold::transaction  soon", "fold::replay  once"]) == {
        "transaction": "xfailed",
        "results": "failed",
        "replay": "passed",
    }


@pytest.mark.parametrize(
    ("fields", "end"),
    [({}, "failed"), ({"is_swept_up": True}, "skipped"), ({"excuse": "needs z3"}, "skipped")],
)
def test_an_untested_pass_is_red_if_the_project_answers_for_it(fields, end):
    verdicts = {
        "transaction": Verdict("untested", "idle"),
        "results": Verdict.blocked_by("transaction"),
    }

    assert ends(verdicts, **fields) == {"transaction": end, "results": "skipped"}
    assert ends(verdicts, selected=["results"], **fields) == {"results": end}


def test_a_test_with_no_verdict_or_with_a_blocker_that_never_ran_is_red():
    verdicts = {"results": Verdict.blocked_by("contract")}

    assert ends(verdicts, selected=["results", "scale"]) == {"results": "failed", "scale": "failed"}


def reports(accepted=1, **passes):
    return [
        Report(name=name, accepted=accepted, outcomes={t: Outcome(end) for t, end in tests.items()})
        for name, tests in passes.items()
    ]


def test_a_run_in_which_no_pass_was_tried_is_an_error():
    def error(**passes):
        return checked_nothing(reports(**passes), ["results"])

    assert error(a={"results": "skipped", "docs": "passed"})
    assert error(a={"results": "xfailed"}, accepted=0)
    assert not error(a={"results": "skipped"}, b={"results": "passed"})
    assert not error(a={"docs": "passed"}, accepted=0)


@pytest.mark.parametrize(
    ("pattern", "options", "is_stale"),
    [
        ("a::results", {}, False),
        ("b::results", {}, True),
        ("a", {}, False),
        ("*::results", {}, False),
        ("*::results", {"strict": True}, True),
        ("b", {}, False),  # one of its tests was not run
        ("b::results", {"seed": 3}, False),
    ],
)
def test_a_known_failure_that_no_longer_fails_is_an_error(pattern, options, is_stale):
    run = reports(a={"results": "xfailed", "scale": "passed"}, b={"results": "passed"})
    tests = dict.fromkeys("ab", ("results", "scale"))
    known = (KnownFailure(pattern, "why"),)
    settings = Settings(Path(), known_failures=known, seed=options.get("seed", 0))

    assert any(stale_known_failures(run, tests, settings, "strict" in options)) is is_stale


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        ("bp::fold::relation[a]", True),
        ("fold::relation", True),
        ("bp::f*", True),
        ("fold", True),
        ("fol", False),
        ("bp::fold::relation[ab]", False),
        ("bp::*::results", False),
    ],
)
def test_what_a_known_failure_covers(pattern, covers):
    assert KnownFailure.parse(f"{pattern}  why").covers("fold", "relation[a]") is covers


def test_only_all_is_a_hundred_percent_and_only_none_is_zero():
    shares = [share(part, 1000) for part in (0, 1, 500, 999, 1000)]

    assert (*shares, share(0, 0)) == ("0%", "1%", "50%", "99%", "100%", "-")
