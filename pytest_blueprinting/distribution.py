"""Under pytest-xdist: a pass's tests go to one worker, so that its inputs are run only once."""

from __future__ import annotations

from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

from pytest_blueprinting.settings import Settings


class _ByPass(LoadScopeScheduling):  # type: ignore[misc]
    def _split_scope(self, nodeid: str) -> str:
        return nodeid.rpartition("::")[0] if nodeid.startswith("bp::") else nodeid


class Distribution:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["bp_scratch"] = str(self._settings.scratch)

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        # Not `xdist_group`, which would add a suffix to each id and spoil it for pasting.
        return _ByPass(config, log) if config.getvalue("dist") in ("load", "worksteal") else None
