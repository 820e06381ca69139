"""Files as people save them, damage them and interrupt them."""

from __future__ import annotations

import copy
import json
import signal
import subprocess
import sys
from enum import Enum
from random import Random
from typing import Annotated, Literal

import pytest
from calc import Frame
from msgspec import Meta

from blueprinting import (
    IR,
    Entity,
    FrozenMap,
    InputError,
    Link,
    PassManager,
    Pipeline,
    Record,
    Ref,
    Session,
    Snapshot,
    read_record,
    write_file,
)
from blueprinting.cases import Case, Reproducer
from blueprinting.errors import LimitError
from blueprinting.files import MAX_FILE_BYTES
from blueprinting.tools import History
from tests.blueprinting.tools.samples import CALC, SUM, Label, Margin


class Colour(Enum):
    RED = "red"
    BLUE = 2


class Extra(Record):
    pair: tuple[int, str]
    either: int | str | tuple[float, ...] | frozenset[int] | Colour | None


class Item(Entity):
    count: Annotated[int, Meta(ge=0)] = 0
    ratio: float = 1.0
    raw: bytes = b""
    kind: Literal["a", 1, None] = "a"
    colour: Colour = Colour.RED
    tags: frozenset[str] = frozenset()
    table: FrozenMap[str, int] = FrozenMap()
    extras: tuple[Extra, ...] = ()
    earlier: Ref[Item] | None = None
    anywhere: tuple[Link[Item], ...] = ()
    inside: tuple[Item, ...] = ()


class Assortment(IR):
    schema_name = "files.assortment"
    schema_version = 1

    items: tuple[Item, ...]


EXTRAS = tuple(
    Extra(pair=(1, "x"), either=e) for e in (3, None, (0.5,), frozenset([4]), Colour.BLUE)
)
ASSORTMENT = Assortment(
    items=(
        Item(id="größe", count=2**3000, ratio=float("-inf"), raw=b"\0\xff", anywhere=("名",)),
        Item(id="b", tags=frozenset("xy"), table=FrozenMap({"k": 1}), extras=EXTRAS, kind=1),
        Item(id="c", earlier="b", colour=Colour.BLUE, inside=(Item(id="名", ratio=-0.0),)),
    )
)


def save_snapshot(path):
    Snapshot.of(ASSORTMENT).save(path)


def save_reproducer(path):
    Reproducer("emit-bytecode", Case(Snapshot.of(SUM), Session(Frame())), "0" * 64).save(path)


def save_history(path):
    History.of(PassManager().run(Pipeline(*CALC), SUM, Session(Frame()))).save(path)


FORMATS = {
    "snapshot": (save_snapshot, Snapshot.load),
    "reproducer": (save_reproducer, lambda path: Reproducer.load(path, [Frame])),
    "derivation": (save_history, History.load),
}


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    """A clean file, and the function that loads it."""
    save, load = FORMATS[request.param]
    save(path := tmp_path / "mes données" / "图 (1).json")
    return path, load


RESAVED = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "blank lines around": lambda text: f"\n\n{text}\n \n",
    "one line of ASCII": lambda text: json.dumps(json.loads(text), separators=(",", ":")),
    "sorted keys and tabs": lambda text: json.dumps(json.loads(text), sort_keys=True, indent="\t"),
    "1 for 1.0": lambda text: text.replace(": 1.0", ": 1"),
}


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
def test_a_resaved_file_reads_the_same(stored, resave):
    path, load = stored
    clean = path.read_bytes()
    path.write_bytes(resave(clean.decode()).encode())

    load(path).save(path)

    assert json.loads(path.read_bytes()) == json.loads(clean)


def test_bindings_read_the_same_from_a_windows_editor(tmp_path):
    text = '\ufeff# réglages\r\nmargin = { width = 2 }\r\n\r\n  text="é"  \r\n'
    (tmp_path / "Label.TOML").write_bytes(text.encode())

    assert read_record(tmp_path / "Label.TOML", Label) == Label(text="é", margin=Margin(width=2.0))


DAMAGE = {
    "truncated": (lambda text: text[: len(text) // 2], r"line \d+, column \d+: .* truncated"),
    "empty": (lambda text: "", "line 1, column 1: .* truncated"),
    "edited": (lambda text: text.replace('"id": "', '"id": "z', 1), "digest: it does not match"),
    "newer": (lambda text: text.replace('_version": 1', '_version": 9', 1), "9 is newer than 1"),
    "newer schema": (lambda text: text.replace('a_version": 1', 'a_version": 9'), "9 is newer"),
    "duplicate": (lambda text: text.replace('"id":', '"id": "q", "id":', 1), "'id' appears twice"),
    "unknown": (lambda text: text.replace('"id":', '"size": 1, "id":', 1), r"\[0\]: .* 'size'"),
    "last comma": (lambda text: text.rstrip()[:-1] + ",}", r"line \d+, .* comma"),
    "comment": (lambda text: f"// mine\n{text}", "line 1, column 1: not valid JSON at '// mine"),
    "half a character": (lambda text: text.replace('"id": "', '"id": "\\ud800'), "half of a"),
    "a list": (lambda text: f"[{text}]", "not a .* file"),
    "too deep": (lambda text: "[" * 10**6, "nests too deeply"),
    "huge number": (lambda text: "9" * 10**6, "limit"),
}


@pytest.mark.parametrize(("damage", "cause"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_gets_one_line_with_its_name_and_the_cause(stored, damage, cause):
    path, load = stored
    path.write_bytes(damage(path.read_bytes().decode()).encode())

    with pytest.raises(InputError, match=cause) as refusal:
        load(path)

    assert str(refusal.value).startswith(f"{path}: ")
    assert str(refusal.value).isprintable()


def test_another_encoding_is_refused_with_the_fix(stored):
    path, load = stored
    path.write_bytes(path.read_bytes().decode().encode("utf-16"))

    with pytest.raises(InputError, match="save the file as UTF-8"):
        load(path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)

    with pytest.raises(LimitError, match=r"huge\.json: the file is over the limit of 1 GiB"):
        Snapshot.load(tmp_path / "huge.json")


def nested_text(depth):
    items = "".join(f'[{{"id": "i{n}", "inside": ' for n in range(depth)) + "[]" + "}]" * depth
    head = '"format": "blueprinting.snapshot", "format_version": 1, "schema": "files.assortment"'
    return f'{{{head}, "schema_version": 1, "ir": {{"items": {items}}}}}'


def test_nesting_works_up_to_its_limit_and_is_refused_past_it(tmp_path):
    (path := tmp_path / "deep.json").write_text(nested_text(100))
    Snapshot.load(path).save(path)
    assert len(str(Snapshot.load(path)).splitlines()) == 100

    for depth in (101, 300, 100_000):
        path.write_text(nested_text(depth))
        with pytest.raises(LimitError, match="nest"):
            Snapshot.load(path)


ODD_VALUES = [
    *(None, True, 0, -1, 1.0, 1.5, 2**70, float("nan"), "", "b", "\ud800", "Item", "a\nb"),
    *([], [[]], [None], [{}], ["Item"], ["Item", "z"], [["k", 1], [[], 2]], {}, {"": 1}),
    *({"@": 1}, {"@": "Item"}, {"@int": "z"}, {"@float": "00"}, {"@bytes": "é"}),
    *({"@case": [], "value": 1}, {"@case": 1.0, "value": {}}, {"lineage": ["r", []], "id": "z"}),
]


def slots(data):
    for key in list(data) if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from slots(data[key])


def mangle_data(data, random):
    holder, key = random.choice(places := list(slots(data)))
    donor, donor_key = random.choice(places)
    match random.randrange(6):
        case 0:
            del holder[key]
        case 1:
            holder[key] = copy.deepcopy(donor[donor_key])
        case 2 if isinstance(holder, dict):
            holder[random.choice([str(donor_key), "lineage", "a\nb", "\ud800"])] = holder.pop(key)
        case _:
            holder[key] = copy.deepcopy(random.choice(ODD_VALUES))


def mangled(clean, random):
    if random.random() < 0.2:
        at = random.randrange(len(clean))
        return (
            clean[:at] + random.randbytes(random.randrange(3)) + clean[at + random.randrange(9) :]
        )
    data = json.loads(clean)
    for holder, key in list(slots(data)):
        if key == "digest":  # or else nearly every change would be stopped by it
            holder[key] = None
    for _ in range(random.randint(1, 2)):
        mangle_data(data, random)
    return json.dumps(data).encode()


def test_a_mangled_file_is_refused_in_one_line_or_else_loads_and_saves(stored, rounds=1200, seed=0):
    path, load = stored
    clean, random, loaded = path.read_bytes(), Random(seed), 0
    for _ in range(rounds):
        path.write_bytes(mangled(clean, random))
        try:
            value = load(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
        else:
            loaded += 1
            value.save(path)
            saved = path.read_bytes()
            load(path).save(path)
            assert path.read_bytes() == saved
    assert rounds / 50 < loaded < rounds / 2


WRITER = """
import itertools, os, signal, sys
from blueprinting import write_file

def die_at_line(frame, event, argument):
    if frame.f_code is write_file.__code__:
        if next(lines) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return die_at_line

for fatal in itertools.count():
    write_file(sys.argv[1], b"old" * 50_000)
    if os.fork() == 0:
        lines = itertools.count()
        sys.settrace(die_at_line)
        write_file(sys.argv[1], b"new" * 90_000)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    content = open(sys.argv[1], "rb").read()
    print(status, {b"old" * 50_000: "old", b"new" * 90_000: "new"}.get(content, "torn"))
    if status >= 0:
        break
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork and SIGKILL")
def test_a_kill_at_any_line_of_a_write_leaves_the_old_file_or_the_new(tmp_path):
    command = [sys.executable, "-u", "-c", WRITER, tmp_path / "file"]
    outcomes = subprocess.run(command, capture_output=True, text=True, check=True).stdout

    killed = -signal.SIGKILL
    assert set(outcomes.splitlines()) == {f"{killed} old", f"{killed} new", "0 new"}


def test_two_writers_at_once_never_show_a_mixture(tmp_path):
    path, contents = tmp_path / "file", {b"a" * 10**5, b"b" * 10**6}
    write_file(path, b"a" * 10**5)
    script = (
        "import sys, blueprinting\nfor _ in range(40): blueprinting.write_file(sys.argv[1], {})"
    )
    writers = [
        subprocess.Popen([sys.executable, "-c", script.format(content), path])
        for content in ("b'a' * 10**5", "b'b' * 10**6")
    ]
    seen = set()
    while any(writer.poll() is None for writer in writers):
        seen.add(path.read_bytes())

    assert [writer.returncode for writer in writers] == [0, 0]
    assert seen <= contents and path.read_bytes() in contents
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_a_write_keeps_the_mode_and_the_link(tmp_path):
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)

    write_file(link, "new")

    assert (link.is_symlink(), target.read_text()) == (True, "new")
    assert target.stat().st_mode & 0o777 == 0o600
