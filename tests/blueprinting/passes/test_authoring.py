import re
import subprocess
import sys

import pytest
from calc import (
    FOLDED,
    LIVE,
    Binary,
    Bytecode,
    Const,
    FoldConstants,
    Frame,
    Program,
    Push,
    fold,
)

from blueprinting import ContractError, DerivationPass, Session, claim, derivation, relation
from blueprinting.passes import authoring
from tests.blueprinting.passes.making import make_pass


def holds(old, new, context):
    return True


def declare(base=DerivationPass[Program, Program], name="p", **keywords):
    @derivation(name, **{"revision": 1, "normalizer": fold} | keywords)
    class Declared(base):
        pass

    return Declared


MISTAKES = {
    "cannot name a pass": lambda: declare(name="a b"),
    "revision is a whole number": lambda: declare(revision="1"),
    "top level of a module": lambda: declare(normalizer=lambda ir, context: ir),
    "a function of (ir, context)": lambda: declare(normalizer=holds),
    "must subclass DerivationPass[Source, Target]": lambda: declare(DerivationPass),
    "int is not an IR": lambda: declare(DerivationPass[int, Program]),
    "relations must be a list of Relation": lambda: declare(relations=FOLDED),
    "relations lists folded twice": lambda: declare(relations=[FOLDED, FOLDED]),
    "list of Record classes": lambda: declare(bindings=[Frame()]),
    "requires must be a list of AnalysisKey": lambda: declare(requires=["live"]),
    "both produces and preserves": lambda: declare(produces=[LIVE], preserves=[LIVE]),
    'is "immutable" or "isolated"': lambda: declare(mutation="inplace"),
    "verify is a list": lambda: declare(verify="input"),
    "are True or False": lambda: declare(seeded="no"),
    "accepts is a schema version": lambda: declare(accepts=(2, 1)),
    "names Const, which is not part of Bytecode": lambda: declare(
        DerivationPass[Program, Bytecode], relations=[FOLDED]
    ),
    "cannot go from": lambda: relation("r", source=tuple[Push, ...], target=None, invariant=holds),
    "an IR class with an IR class": lambda: relation(
        "r", source=Program, target=Const, invariant=holds
    ),
    "is not an entity class": lambda: relation(
        "r", source=list[Binary], target=Const, invariant=holds
    ),
    "a function of (old, new, context)": lambda: claim("c", lambda old, new: True),
    "takes the source entities themselves": lambda: FOLDED.of("a"),
    "one binding of each class": lambda: Session(Frame(), Frame()),
    "an instance of a Record": lambda: Session(Frame),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_refused_where_it_is_written(message):
    with pytest.raises(ContractError, match=re.escape(message)):
        MISTAKES[message]()


def test_the_decorator_only_builds_metadata():
    assert authoring.__all__ == ["claim", "derivation", "relation"]
    assert FoldConstants.run is DerivationPass.run
    assert FoldConstants.contract.accepts == (1, 1)


def test_the_contract_digest_covers_each_declaration():
    other = relation("folded", source=Binary, target=Const, invariant=holds)
    changes = [{}, {"name": "q"}, {"revision": 2}, {"bindings": [Frame]}, {"accepts": (0, 1)}]
    changes += [{"relations": [FOLDED]}, {"relations": [other]}, {"mutation": "isolated"}]
    changes += [{role: [LIVE]} for role in ("requires", "preserves", "produces")]
    changes += [{"verify": ["output"]}, {"deterministic": False}, {"seeded": True}]
    changes += [{"keeps_results": False}, {"superlinear": True}, {"target": Bytecode}]

    assert len({make_pass(fold, **change).contract.digest for change in changes}) == len(changes)
    assert make_pass(fold).contract.digest == make_pass(fold).contract.digest


def test_the_framework_imports_neither_the_gate_nor_its_libraries():
    code = "import sys, blueprinting, blueprinting.cli.main; print(*sys.modules)"
    imported = {
        name.split(".")[0]
        for name in subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }

    assert "msgspec" in imported
    assert not imported & {"pytest", "hypothesis", "pytest_blueprinting", "stages", "numpy"}
