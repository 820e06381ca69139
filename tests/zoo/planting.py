"""Declares the zoo's passes, and remembers what the gate should say of each."""

from types import new_class
from typing import NamedTuple

from blueprinting import DerivationPass, derivation


class Fault(NamedTuple):
    kind: str
    check: str
    smallest: int | None
    """Entities in the smallest input that shows it, or None if no input is reported."""


FAULTS: dict[str, Fault] = {}
SOUND: list[str] = []


class Family:
    """Variations of one pass. Each decorated function is a normalizer, named like its pass."""

    def __init__(self, source, target=None, **contract):
        self.types, self.contract = (source, target or source), contract

    def sound(self, normalizer=None, **contract):
        if normalizer is None:
            return lambda normalizer: self.sound(normalizer, **contract)
        SOUND.append(self._declare(normalizer, contract))
        return normalizer

    def fault(self, kind, check, smallest, **contract):
        def plant(normalizer):
            FAULTS[self._declare(normalizer, contract)] = Fault(kind, check, smallest)
            return normalizer

        return plant

    def _declare(self, normalizer, changes):
        contract, name = self.contract | changes, normalizer.__name__.replace("_", "-")
        body = {"__module__": normalizer.__module__}
        if run := contract.pop("run", None):
            body["run"] = run
        cls = new_class(name, (DerivationPass[self.types],), exec_body=lambda ns: ns.update(body))
        derivation(name, revision=1, normalizer=normalizer, **contract)(cls)
        return name
