"""The page of `--bp-report`: passes against checks, each failure, and untaken branches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from blueprinting.diff import DiffLine
from blueprinting.discovery.settings import test_id
from blueprinting.files import PathLike, write_file
from blueprinting.gate.checks.check import check_name
from blueprinting.gate.reporting.failure_text import input_title, rerun_command
from blueprinting.gate.reporting.summary import figures, tally
from blueprinting.gate.verdicts.report import Exhibit, Failure, ListedLine, Listing, Report
from blueprinting.pages.document import Markup, document, element
from blueprinting.pages.graph import LARGEST_GRAPH, graph

_MARKS = {"passed": "✓", "failed": "✗", "skipped": "–", "xfailed": "–"}
_SIGNS = {"+": "added", "-": "removed"}


class Trouble(NamedTuple):
    """Something else that makes the run red: an import error, or a test of the user's own."""

    title: str
    text: str = ""


def write_report(
    path: PathLike,
    reports: Sequence[Report],
    troubles: Sequence[Trouble] = (),
    options: Sequence[str] = (),
) -> None:
    """`options` are those that it takes to rerun a test."""
    counts = Counter(outcome.status for report in reports for outcome in report.outcomes.values())
    counts["failed"] += len(troubles)
    result = tally(counts) or "nothing ran"
    passes = "1 pass" if len(reports) == 1 else f"{len(reports)} passes"
    failed_first = sorted(reports, key=lambda report: not _failed_tests(report))
    body = (
        element("h1", "Gate report"),
        element("p", f"{passes}: {result}."),
        map(_trouble, troubles),
        element("div", _matrix(failed_first), class_="wide"),
        (_section(report, options) for report in failed_first),
    )
    write_file(path, document("report", f"Gate report: {result}", body))


def _trouble(trouble: Trouble) -> Markup:
    text = element("pre", trouble.text) if trouble.text else None
    return element("article", element("h3", trouble.title, class_="failed"), text)


def _failed_tests(report: Report) -> list[str]:
    return [test for test, outcome in report.outcomes.items() if outcome.status == "failed"]


def _matrix(reports: Sequence[Report]) -> Markup:
    fullest_first = sorted(reports, key=lambda r: -len(set(map(check_name, r.outcomes))))
    checks = list(dict.fromkeys(check_name(test) for r in fullest_first for test in r.outcomes))

    def row(report: Report) -> Iterator[Markup]:
        yield element("th", element("a", report.name, href=f"#{report.name}"), scope="row")
        for check in checks:
            tests = (test for test in report.outcomes if check_name(test) == check)
            yield element("td", (_mark(report, test) for test in tests))
        yield element("td", f"{report.tried:,}")

    titles = (element("th", title) for title in ("pass", *checks, "inputs"))
    rows = (element("tr", row(report)) for report in reports)
    return element("table", element("thead", element("tr", titles)), element("tbody", rows))


def _mark(report: Report, test: str) -> Markup:
    outcome = report.outcomes[test]
    label = f"{test} {outcome.status}" + (f": {outcome.reason}" if outcome.reason else "")
    target = f"{report.name}::{test}" if outcome.status == "failed" else report.name
    return element(
        "a", _MARKS[outcome.status], class_=outcome.status, href=f"#{target}", title=label
    )


def _section(report: Report, options: Sequence[str]) -> Markup:
    measured = (f"{title} {value}" for title, value in figures(report).items() if value != "-")
    known = [
        t for t, end in report.outcomes.items() if end.status == "xfailed" and report.has_failed(t)
    ]
    return element(
        "section",
        element("h2", report.name),
        element("p", ", ".join(measured), class_="faint"),
        element("ul", (element("li", remark) for remark in _remarks(report))),
        (_failures(report, test, options) for test in (*_failed_tests(report), *known)),
        map(_listing, report.listings),
        id=report.name,
    )


def _remarks(report: Report) -> Iterator[Any]:
    for test, outcome in report.outcomes.items():
        if outcome.status in ("skipped", "xfailed"):
            label = element("span", f"{test} {outcome.status}", class_=outcome.status)
            yield label, f": {outcome.reason}"
    yield from report.notes
    yield from report.remarks


def _failures(report: Report, test: str, options: Sequence[str]) -> Markup:
    outcome = report.outcomes[test]
    heading = element("h3", test_id(report.name, test), class_=outcome.status)
    rerun = element("p", "rerun: ", element("code", rerun_command(report, test, options)))
    failures = report.verdicts[test].failures or [Failure(test=test, message=outcome.reason)]
    articles = (element("article", heading, _failure(failure), rerun) for failure in failures)
    return element("div", articles, id=f"{report.name}::{test}")


def _failure(failure: Failure) -> Iterator[Any]:
    yield element("p", failure.message)
    if failure.session_text:
        yield element("p", "session: ", element("code", failure.session_text))
    if failure.before:
        sides = [_side(input_title(failure), failure.before, "removed")]
        if failure.after:
            sides.append(_side("output", failure.after, "added"))
        yield element("div", sides, class_="sides")
    if any(line.sign != " " for line in failure.diff):
        yield element("h4", "changes" if failure.diff_title == "output" else failure.diff_title)
        yield element("pre", map(_diff_line, failure.diff), class_="diff")
    if failure.details:
        yield element("h4", "details"), element("pre", failure.details)
    if failure.saved:
        yield element("p", "saved: ", element("code", failure.saved))


def _side(title: str, exhibit: Exhibit, mark: str) -> Markup:
    picture = None
    if exhibit.nodes is None:
        picture = element("p", f"Over {LARGEST_GRAPH} entities: not drawn.", class_="faint")
    elif exhibit.nodes:
        picture = element("div", graph(exhibit.nodes, exhibit.marked, mark), class_="wide")
    return element("div", element("h4", title), picture, element("pre", exhibit.text))


def _diff_line(line: DiffLine) -> Markup:
    note = element("em", f"   {line.note}") if line.note else None
    return element("span", f"{line.sign} {line.text}", note, class_=_SIGNS.get(line.sign))


def _listing(listing: Listing) -> Markup:
    place = element("span", f" {listing.place}", class_="faint")
    summary = element("summary", element("code", listing.title), place)
    is_open = any(line.mark for line in listing.lines)
    lines = element("pre", map(_listed_line, listing.lines))
    return element("details", summary, lines, open="" if is_open else None)


def _listed_line(line: ListedLine) -> Markup:
    note = element("em", f"   ← {line.note}") if line.note else None
    return element("span", f"{line.number:4}  {line.text.expandtabs()}", note, class_=line.mark)
