"""The page of `--bp-report`: passes against checks, each failure, and untaken branches."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from blueprinting import InputError, Snapshot, write_file
from blueprinting.diff import DiffLine, diff
from blueprinting.files import PathLike
from blueprinting.pages.document import Markup, document, element
from blueprinting.pages.graph import graph
from pytest_blueprinting.verdicts import Failure, Report, SourceCoverage, Verdict

_MARKS = {"passed": "✓", "failed": "✗", "skipped": "–"}
_SIGNS = {"+": "added", "-": "removed"}
_LARGEST_GRAPH = 40


def write_report(path: PathLike, reports: Sequence[Report]) -> None:
    counts = Counter(verdict.status for report in reports for verdict in report.verdicts.values())
    tally = ", ".join(f"{counts[status]} {status}" for status in ("failed", "passed", "skipped"))
    passes = f"{len(reports)} pass{'es' * (len(reports) != 1)}"
    body = (
        element("h1", "Gate report"),
        element("p", f"{passes}. Checks: {tally}."),
        element("div", _matrix(reports), class_="wide"),
        map(_section, sorted(reports, key=lambda r: not any(map(r.has_failed, r.verdicts)))),
    )
    write_file(path, document("report", f"Gate report: {tally}", body))


def _check_of(test: str) -> str:
    return test.partition("[")[0]


def _matrix(reports: Sequence[Report]) -> Markup:
    fullest_first = sorted(reports, key=lambda r: -len(set(map(_check_of, r.verdicts))))
    checks = list(dict.fromkeys(_check_of(test) for r in fullest_first for test in r.verdicts))

    def row(report: Report) -> Iterator[Markup]:
        yield element("th", element("a", report.name, href=f"#{report.name}"), scope="row")
        for check in checks:
            tests = (test for test in report.verdicts if _check_of(test) == check)
            yield element("td", (_mark(report, test) for test in tests))
        yield element("td", f"{report.tried:,}")
        yield element("td", None if report.coverage is None else f"{int(report.coverage)}%")

    titles = (element("th", title) for title in ("pass", *checks, "inputs", "covered"))
    rows = (element("tr", row(report)) for report in reports)
    return element("table", element("thead", element("tr", titles)), element("tbody", rows))


def _mark(report: Report, test: str) -> Markup:
    verdict = report.verdicts[test]
    label = f"{test} {verdict.status}" + (f": {verdict.note}" if verdict.note else "")
    target = f"{report.name}::{test}" if verdict.failures else report.name
    return element(
        "a", _MARKS[verdict.status], class_=verdict.status, href=f"#{target}", title=label
    )


def _section(report: Report) -> Markup:
    inputs = (
        f"{report.tried:,} inputs: {report.changed:,} changed, {report.declined:,} declined, "
        f"{report.inconclusive:,} inconclusive."
    )
    return element(
        "section",
        element("h2", report.name),
        element("p", inputs, class_="faint"),
        element("ul", (element("li", remark) for remark in _remarks(report))),
        (_failures(report.name, *item) for item in report.verdicts.items() if item[1].failures),
        map(_source, report.sources),
        id=report.name,
    )


def _remarks(report: Report) -> Iterator[Any]:
    for test, verdict in report.verdicts.items():
        # The note of a passing `coverage` lists what the sources below show.
        if verdict.note and (test, verdict.status) != ("coverage", "passed"):
            label = element("span", f"{test} {verdict.status}", class_=verdict.status)
            yield label, f": {verdict.note}"
    for name, strength in report.strength.items():
        blind = f", and never noticed {', '.join(strength.unnoticed)}" if strength.unnoticed else ""
        yield f"{name} rejected {strength.rejected} of {strength.shown} corrupted outputs{blind}"
    yield from report.notes


def _failures(name: str, test: str, verdict: Verdict) -> Markup:
    heading = element("h3", f"bp::{name}::{test}", class_="failed")
    articles = (element("article", heading, _failure(failure)) for failure in verdict.failures)
    return element("div", articles, id=f"{name}::{test}")


def _failure(failure: Failure) -> Iterator[Any]:
    yield element("p", failure.message)
    if failure.session_text:
        yield element("p", "session: ", element("code", failure.session_text))
    if failure.input:
        shrunk = failure.size < failure.original_size
        title = (
            "input" + f", reduced from {failure.original_size} entities to {failure.size}" * shrunk
        )
        before, after = map(_restored, (failure.before, failure.after))
        sides = [_side(title, before, after, "removed", failure.input_text)]
        if after:
            sides.append(_side("output", after, before, "added", str(after)))
        yield element("div", sides, class_="sides")
    if any(line.sign != " " for line in failure.diff):
        yield element("h4", "changes" if failure.diff_title == "output" else failure.diff_title)
        yield element("pre", map(_diff_line, failure.diff), class_="diff")
    if failure.details:
        yield element("h4", "details"), element("pre", failure.details)
    if failure.saved:
        yield element("p", "saved: ", element("code", failure.saved))


def _restored(data: dict[str, Any] | None) -> Snapshot[Any] | None:
    try:
        return None if data is None else Snapshot.from_data(data, verify=False)
    except InputError:  # an output too broken to parse; the failure's own text and diff remain
        return None


def _side(
    title: str, snapshot: Snapshot[Any] | None, other: Snapshot[Any] | None, mark: str, text: str
) -> Markup:
    picture = None
    if snapshot and (index := snapshot.index):
        if len(index) > _LARGEST_GRAPH:
            picture = element("p", f"Over {_LARGEST_GRAPH} entities: not drawn.", class_="faint")
        else:
            differing = (
                {id for sign, id, *_ in diff(other, snapshot) if sign == "+"} if other else ()
            )
            picture = element("div", graph(index, differing, mark), class_="wide")
    return element("div", element("h4", title), picture, element("pre", text))


def _diff_line(line: DiffLine) -> Markup:
    note = element("em", f"   {line.note}") if line.note else None
    return element("span", f"{line.sign} {line.text}", note, class_=_SIGNS.get(line.sign))


def _source(source: SourceCoverage) -> Markup:
    lines = []
    for number, text in enumerate(source.lines, source.first_line):
        ends = [end for start, end in source.missing_branches if start == number]
        gaps = [f"never goes to line {end}" if end > 0 else "never returns" for end in ends]
        kind = "partial" if gaps else None
        if number in source.missing_lines:
            kind, gaps = "unreached", ["never runs"]
        note = element("em", f"   ← {', '.join(gaps)}") if gaps else None
        lines.append(element("span", f"{number:4}  {text.expandtabs()}", note, class_=kind))
    has_gaps = source.missing_lines or source.missing_branches
    state = "has untaken branches" if has_gaps else "every branch taken"
    place = element("span", f" {source.file}:{source.first_line}, {state}", class_="faint")
    summary = element("summary", element("code", source.function), place)
    return element("details", summary, element("pre", lines), open="" if has_gaps else None)
