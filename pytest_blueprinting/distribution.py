"""Under pytest-xdist: a pass's tests go to one worker, so that its inputs are run only once."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling  # type: ignore[import-untyped]

_ALONE = "::"


class _ByPass(LoadScopeScheduling):  # type: ignore[misc]
    """xdist groups ids by all but their last part. An added empty part sets a test apart."""

    def add_node_collection(self, node: Any, collection: Sequence[str], *rest: Any) -> None:
        ids = [id if id.startswith("bp::") else id + _ALONE for id in collection]
        super().add_node_collection(node, ids, *rest)

    def remove_node(self, node: Any) -> str | None:
        crashed: str | None = super().remove_node(node)
        return crashed and crashed.removesuffix(_ALONE)


class Distribution:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["bp_scratch"] = str(self._scratch)

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        # Not `xdist_group`, which would add a suffix to each id and spoil it for pasting.
        return _ByPass(config, log) if config.getvalue("dist") in ("load", "worksteal") else None
