"""From pytest's options and ini file to what the gate needs, refusing what makes no sense."""

from __future__ import annotations

import sys
from pathlib import Path
from types import ModuleType

import pytest

from blueprinting import refuse_to_overwrite
from blueprinting.discovery.settings import KnownFailure, Settings, listed_modules
from pytest_blueprinting.plugin import pasted_id

_RANGES = {
    "bp_inputs": (0, 1e9),
    "bp_fuzz": (0.001, 1e9),
    "bp_timeout": (0.05, 1e6),
    "bp_memory": (64, 1e9),
    "bp_cov_fail_under": (0, 100),
}


def read_settings(config: pytest.Config) -> Settings:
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
    if option.bp_report:
        refuse_to_overwrite({"--bp-report": here / option.bp_report}, corpus)
    names = option.bp_module or config.getini("bp_modules")
    coverage = sys.modules.get("coverage")
    return Settings(
        # Without an ini file, pytest's root moves with any path on the command line.
        root=config.rootpath
        if config.inipath or option.rootdir or (config.rootpath / "setup.py").exists()
        else here,
        conftests=_loaded_conftests(config),
        modules=listed_modules(names),
        corpus=corpus,
        inputs=option.bp_inputs,
        seed=option.bp_seed,
        fuzz=option.bp_fuzz,
        timeout=option.bp_timeout,
        memory=option.bp_memory,
        named=_named_passes(config),
        update=option.bp_update,
        known_failures=tuple(map(KnownFailure.parse, config.getini("bp_known_failures"))),
        coverage_floor=option.bp_cov_fail_under,
        export_coverage=bool(coverage and coverage.Coverage.current()),
    )


def _named_passes(config: pytest.Config) -> frozenset[str]:
    return frozenset(id.split("::")[1] for id in map(pasted_id, config.args) if id)


def _loaded_conftests(config: pytest.Config) -> dict[Path, str]:
    modules = (p for p in config.pluginmanager.get_plugins() if isinstance(p, ModuleType))
    files = {Path(getattr(module, "__file__", None) or ""): module.__name__ for module in modules}
    return {path: name for path, name in files.items() if path.name == "conftest.py"}


def rerun_options(config: pytest.Config) -> list[str]:
    """The options without which a pasted id would not mean the same test."""
    option = config.option
    listed = [f"--bp-module={name}" for name in option.bp_module or ()]
    listed += [f"--bp-corpus={path}" for path in option.bp_corpus or ()]
    for name, default in (
        ("bp_inputs", None),
        ("bp_seed", 0),
        ("bp_timeout", 5),
        ("bp_memory", 4096),
        ("bp_cov_fail_under", 0),
    ):
        if (value := getattr(option, name)) != default:
            listed.append(f"--{name.replace('_', '-')}={value}".removesuffix(".0"))
    return listed
