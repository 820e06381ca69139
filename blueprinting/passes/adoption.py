"""Giving a contract to a pass that was written without one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from blueprinting.errors import ContractError
from blueprinting.ir.adapter import Applied
from blueprinting.ir.lookup import adapter_for
from blueprinting.passes import registry
from blueprinting.passes.context import PassContext
from blueprinting.passes.contract import Contract
from blueprinting.passes.names import check_name


@dataclass(frozen=True, eq=False)
class AdoptedPass:
    contract: Contract
    original: Any

    def run(self, ir: Any, context: PassContext) -> Applied[Any]:
        return self.contract.source.apply(self.original, ir)


def adopt(
    original: Any,
    *,
    ir: type,
    name: str | None = None,
    revision: int = 1,
    keeps_results: bool = True,
    keeps_interface: bool = True,
    repairs: bool = False,
    deterministic: bool = True,
    superlinear: bool = False,
) -> AdoptedPass:
    """Make a pass of a function or of a foreign pass object. It runs on a private copy.

    `repairs` says that its input need not be valid. The gate finds the pass in the module that is
    being imported.
    """
    if isinstance(original, type):
        raise ContractError(f"adopt takes an instance or a function: {original.__name__}(...)")
    adapter = adapter_for(ir)
    if name is None:
        own_name = getattr(original, "__name__", type(original).__name__)
        name = adapter.adoption(type(original)).get("name", own_name)
    check_name("pass", name)
    contract = Contract(
        name=name,
        revision=revision,
        source=adapter,
        target=adapter,
        accepts=(adapter.schema_version, adapter.schema_version),
        mutation="isolated",
        verify=("output",) if repairs else ("input", "output"),
        deterministic=deterministic,
        keeps_results=keeps_results,
        keeps_interface=keeps_interface,
        superlinear=superlinear,
    )
    adopted = AdoptedPass(contract, original)
    registry.declare(adopted)
    return adopted
