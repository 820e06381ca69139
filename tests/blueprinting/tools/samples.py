"""Programs and passes for the tests of the tools: faulty ones over calc, and a nested IR."""

from __future__ import annotations

from typing import Literal

from calc import (
    FOLDED,
    LIVE,
    Binary,
    Const,
    EmitBytecode,
    FindLive,
    FoldConstants,
    Input,
    Program,
    RemoveDead,
    fold,
)

from blueprinting import (
    IR,
    DerivationPass,
    Entity,
    Record,
    derivation,
    relation,
    replace,
)

CALC = [FoldConstants(), FindLive(), RemoveDead(), EmitBytecode()]
SUM = Program(
    nodes=(
        Input(id="x", slot=0),
        Const(id="two", value=2),
        Binary(id="four", op="mul", lhs="two", rhs="two"),
        Binary(id="sum", op="add", lhs="x", rhs="four"),
    ),
    result="sum",
)
HOSTILE = '</script><img src=x onerror="window.ran=1"><!--[bold]\x1b[2J\u202e'


def chain(length, op="add"):
    """Each node is `op` of the one before and a constant; all of them fold."""
    nodes = [Const(id="n0", value=3)]
    nodes += [Binary(id=f"n{n}", op=op, lhs=f"n{n - 1}", rhs="n0") for n in range(1, length)]
    return Program(nodes=tuple(nodes), result=nodes[-1].id)


def always(old, new, context):
    return True


def fold_badly(program, context):
    """Wrong on subtraction, and raises on multiplication."""
    operators = {node.id: getattr(node, "op", None) for node in program.nodes}
    if "mul" in operators.values() and "sub" not in operators.values():
        raise ZeroDivisionError("two\nlines")
    nodes = [
        replace(node, value=node.value ^ 1)
        if node.lineage and operators[node.id] == "sub"
        else node
        for node in fold(program, context).nodes
    ]
    return replace(program, nodes=tuple(nodes))


@derivation("fold-badly", revision=1, normalizer=fold_badly, relations=[FOLDED], requires=[LIVE])
class FoldBadly(DerivationPass[Program, Program]):
    """Fold with [bold]two[/bold] faults."""


SWAPPED = relation("swapped", source=Binary, target=Binary, invariant=always)


def swap(program, context):
    nodes = [
        replace(n, lhs=n.rhs, rhs=n.lhs, lineage=SWAPPED.of(n)) if isinstance(n, Binary) else n
        for n in program.nodes
    ]
    return replace(program, nodes=tuple(nodes))


@derivation("swap", revision=1, normalizer=swap, relations=[SWAPPED])
class Swap(DerivationPass[Program, Program]):
    """Never settles."""


class Note(Entity):
    text: str = ""
    weight: float = 0.0


class Folder(Entity):
    notes: tuple[Note, ...]


class Cabinet(IR):
    schema_name = "tools.cabinet"
    schema_version = 1

    folders: tuple[Folder, ...]


class Margin(Record):
    width: float = 1.0
    height: float = 1.0


class Label(Record):
    text: str
    case: Literal["keep", "upper"] = "keep"
    urgent: bool = False
    margin: Margin = Margin()


CABINET = Cabinet(
    folders=(
        Folder(id="keep", notes=(Note(id="a", text="same"), Note(id="b", text="same"))),
        Folder(id="trash", notes=(Note(id="c", text="old"),)),
    )
)
MERGED = relation("merged", source=tuple[Note, ...], target=Note, invariant=always)
ADDED = relation("added", source=None, target=Note, invariant=always)
TRASHED = relation("trashed", source=Folder, target=None, invariant=always)


def merge(cabinet, context):
    first, *others = cabinet.folders
    note = replace(first.notes[0], id="merged", lineage=MERGED.of(*first.notes))
    return Cabinet(folders=(replace(first, notes=(note,)), *others))


@derivation("merge", revision=1, normalizer=merge, relations=[MERGED])
class Merge(DerivationPass[Cabinet, Cabinet]):
    pass


def label(cabinet, context):
    first, *others = cabinet.folders
    note = Note(id="label", text=repr(context.binding(Label)), lineage=ADDED.of())
    return Cabinet(folders=(replace(first, notes=(*first.notes, note)), *others))


@derivation("label", revision=1, normalizer=label, relations=[ADDED], bindings=[Label])
class AddLabel(DerivationPass[Cabinet, Cabinet]):
    pass


def drop_last(cabinet, context):
    return Cabinet(folders=cabinet.folders[:-1])


@derivation("drop-last", revision=1, normalizer=drop_last, relations=[TRASHED])
class DropLast(DerivationPass[Cabinet, Cabinet]):
    pass


def words(text):
    """Each line without its padding."""
    return [" ".join(line.split()) for line in str(text).splitlines()]
