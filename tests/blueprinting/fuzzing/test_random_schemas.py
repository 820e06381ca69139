"""Everything that works from a schema, on schemas that nobody chose."""

import os
import sys
from contextlib import suppress
from itertools import islice
from random import Random
from types import ModuleType

import pytest

from blueprinting import BlueprintingError, Hints, Index, PassManager, Snapshot, relation, verify
from blueprinting.fuzzing.mutation.corruption import corruptions
from blueprinting.fuzzing.spaces import search_space
from blueprinting.ir.lookup import adapter_for
from blueprinting.passes.lineage import Matches
from blueprinting.schema.traversal import Use, contents, map_entities, references
from tests.blueprinting.passes.making import make_pass

HEADER = """
from __future__ import annotations
import enum
from typing import Annotated, Literal
from msgspec import Meta
from blueprinting import IR, Entity, FrozenMap, Link, Record, Ref

Kind = enum.Enum("Kind", "ONE TWO")
Mask = enum.Flag("Mask", "READ WRITE")
"""
ATOMS = [
    *(
        "int",
        "float",
        "bool",
        "str",
        "bytes",
        "Kind",
        "Mask",
        "Literal['a', 1, None]",
        "int | float",
    ),
    *("Annotated[int, Meta(gt=10, multiple_of=4)]", "Annotated[float, Meta(gt=0, lt=1)]"),
    *("Annotated[int, Meta(le=-100)]", "Annotated[str, Meta(min_length=5)]", "Plain"),
    *("Ref[A]", "Ref[A | B]", "Ref[A | B | C]", "Ref[Entity]", "Link[B]", "Link[A | C]"),
]
WRAPPERS = [
    *("{}",) * 4,
    *("{} | None", "tuple[{}, ...]", "tuple[{}, int]", "FrozenMap[str, {}]"),
    "Annotated[tuple[{}, ...], Meta(min_length=1, max_length=3)]",
]
NESTS = [
    "tuple[A | B, ...]",
    "tuple[A | B | C, ...]",
    "A",
    "A | C | None",
    "Holder",
    "FrozenMap[int, A]",
]
NESTS += ["tuple[Holder, ...]", "tuple[tuple[A, ...], ...]", "tuple[A, B]", "tuple[A | int, ...]"]


def random_schema(seed):
    random = Random(seed)

    def plain(atoms=ATOMS):
        wrappers = [*WRAPPERS, "frozenset[{}]", "FrozenMap[{}, int]"]
        return random.choice(WRAPPERS).format(random.choice(wrappers).format(random.choice(atoms)))

    def declare(name, base, fields, rule=""):
        random.shuffle(fields)
        lines = [f"    f{at}: {field}" for at, field in enumerate(fields)]
        return f"class {name}({base}):\n" + "\n".join([*lines, rule or "    pass"]) + "\n"

    def rule():
        refusing = "    def problems(self, index):\n        if len(repr(self)) % 3 == 0: yield 'no'"
        return refusing if random.random() < 0.25 else ""

    source = HEADER + declare("Plain", "Record", [plain(ATOMS[:13])])
    source += declare("Holder", "Record", ["tuple[A | B, ...]", plain()])
    source += declare("A", "Entity", [plain(ATOMS[:14]) for _ in range(random.randrange(3))])
    source += declare("B", "Entity", [plain() for _ in range(random.randint(1, 3))], rule())
    source += declare("C", "Entity", [plain(), *random.sample(NESTS, random.randint(1, 2))], rule())
    fields = [f"    top: {NESTS[1]}", f"    more: {random.choice(NESTS)}", f"    last: {plain()}"]
    source += f"class Root(IR):\n    schema_name = 'random{seed}'\n    schema_version = 1\n"
    module = sys.modules[f"random{seed}"] = ModuleType(f"random{seed}")
    exec(source + "\n".join(fields), vars(module))
    return module.Root


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_SCHEMAS", "25"))))
def test_a_random_schema_generates_mutates_reduces_and_round_trips(seed, tmp_path):
    root, random = random_schema(seed), Random(seed)
    adapter = adapter_for(root)
    copying = make_pass(lambda ir, c: map_entities(adapter.decode(adapter.encode(ir)), list), root)
    whole = relation("whole", source=root, target=root, invariant=lambda old, new, context: True)

    for size in (1, 5, 20):
        verify(program := search_space(adapter).generate(random, size))
        snapshot, index = Snapshot.of(program), Index(program)
        snapshot.save(tmp_path / "program.json")
        assert Snapshot.load(tmp_path / "program.json") == snapshot
        assert PassManager().run(copying, program).snapshot == snapshot
        for record in (program, *index.entities):
            assert [*references(record)] == [u.id for u in contents(record) if isinstance(u, Use)]

        hints = Hints((7, 0.5, "a"), ("name",), tuple(index)[-2:])
        made = [search_space(adapter).mutate(program, random, hints) for _ in range(15)]
        made += islice(search_space(adapter).smaller(program), 150)
        made += [
            c.target
            for c in corruptions(Matches(whole, [program], [program]), index, index, {}, random)
        ]
        for other in filter(None, made):
            with suppress(BlueprintingError):  # it need not be valid, but must be judged cleanly
                verify(other)
                assert adapter.show(other)
        assert snapshot.is_intact()
