"""From pytest's options and ini file to what the gate needs, refusing what makes no sense."""

from __future__ import annotations

import re
from pathlib import Path

import pytest

from blueprinting import InputError
from blueprinting.cases import read_cases
from blueprinting.project import Project
from blueprinting.schema.text import printable
from pytest_blueprinting.settings import Settings

_RANGES = {
    "bp_inputs": (0, 1e9),
    "bp_fuzz": (0.001, 1e9),
    "bp_timeout": (0.05, 1e6),
    "bp_cov_fail_under": (0, 100),
}


def read_settings(config: pytest.Config, scratch: Path) -> Settings:
    option, here = config.option, config.invocation_params.dir
    for name, (lowest, highest) in _RANGES.items():
        if (value := getattr(option, name)) is not None and not lowest <= value <= highest:
            flag = name.replace("_", "-")
            raise pytest.UsageError(
                f"--{flag} must be from {lowest:g} to {highest:g}, not {value:g}"
            )
    corpus = tuple(here / path for path in option.bp_corpus or ())
    for path in corpus:
        if not path.exists():
            raise pytest.UsageError(f"--bp-corpus: {path} does not exist")
    names = option.bp_module or config.getini("bp_modules")
    return Settings(
        # Without an ini file, pytest's root moves with any path on the command line.
        root=config.rootpath
        if config.inipath or option.rootdir or (config.rootpath / "setup.py").exists()
        else here,
        scratch=scratch,
        modules=tuple(name for listed in names for name in listed.split(",") if name),
        corpus=corpus,
        inputs=option.bp_inputs,
        seed=option.bp_seed,
        fuzz=option.bp_fuzz,
        timeout=option.bp_timeout,
        update=option.bp_update,
        known_failures=_known_failures(config),
        coverage_floor=option.bp_cov_fail_under,
    )


def check_corpus(settings: Settings, project: Project) -> None:
    """Refuse a file that cannot be read, or that no pass takes, once and not for each pass."""
    schemas = {pass_.contract.source.schema_name for pass_ in project.passes}
    for path in (
        filter(Path.is_file, settings.corpus) if schemas and not project.import_errors else ()
    ):
        try:
            cases = read_cases(path, project.binding_types)
        except InputError as error:
            raise pytest.UsageError(printable(str(error))) from None
        if schemas.isdisjoint(case.snapshot.schema_name for case in cases):
            raise pytest.UsageError(
                f"{path} has no input for any pass: they take {', '.join(sorted(schemas))}"
            )


def _known_failures(config: pytest.Config) -> tuple[tuple[str, str], ...]:
    """Only `*` and `?` are wild, since brackets are part of ids."""
    known = []
    for line in config.getini("bp_known_failures"):
        pattern, *reason = line.split(maxsplit=1)
        if not reason:
            raise pytest.UsageError(f"bp_known_failures: give a reason after {pattern}")
        escaped = re.escape(pattern.rstrip(":")).replace(r"\*", ".*").replace(r"\?", ".")
        known.append((f"(?:bp::)?{escaped}(?:::.*|\\[.*)?", reason[0].lstrip("#:-= ") or reason[0]))
    return tuple(known)


def rerun_options(config: pytest.Config) -> list[str]:
    """The options without which a pasted id would not mean the same test."""
    option = config.option
    listed = [f"--bp-module={name}" for name in option.bp_module or ()]
    listed += [f"--bp-corpus={path}" for path in option.bp_corpus or ()]
    for name, default in (
        ("bp_inputs", None),
        ("bp_seed", 0),
        ("bp_timeout", 5),
        ("bp_cov_fail_under", 0),
    ):
        if (value := getattr(option, name)) != default:
            listed.append(f"--{name.replace('_', '-')}={value}".removesuffix(".0"))
    return listed
