from random import Random

import pytest
from calc import FindLive, FoldConstants, RemoveDead

from blueprinting import Fixpoint, InputError, Pipeline
from blueprinting.tools import parse_pipeline
from tests.blueprinting.tools.samples import CALC


def random_members(random, depth=0):
    return [
        Fixpoint(*random_members(random, depth + 1), limit=random.randint(1, 99))
        if depth < 4 and random.random() < 0.3
        else random.choice([FoldConstants, FindLive, RemoveDead])()
        for _ in range(random.randint(1, 3))
    ]


def test_every_pipeline_reads_back_from_its_text():
    random = Random(0)
    for text in ["", *(str(Pipeline(*random_members(random))) for _ in range(300))]:
        assert str(parse_pipeline(text, CALC)) == text


def test_spacing_is_free_and_the_limit_optional():
    pipeline = parse_pipeline(" fixpoint ( find-live ,\r\n\tremove-dead ) , emit-bytecode ", CALC)

    assert str(pipeline) == "fixpoint[10](find-live,remove-dead),emit-bytecode"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("find-live,remove-ded", "column 11: unknown pass 'remove-ded'; did you mean remove-dead?"),
        ("find-live,", "column 11: expected the name of a pass, but the text ends"),
        ("find-live remove-dead", "column 11: expected a comma, but found 'remove-dead'"),
        ("fixpoint(find-live", "column 19: expected a comma or ), but the text ends"),
        ("fixpoint[0](find-live)", "column 10: expected a limit of 1 or more rounds"),
        (f"fixpoint[{'9' * 5000}](find-live)", "column 10: expected a limit"),
        ("fixpoint()", "column 10: expected the name of a pass, but found ')'"),
        ("emit-bytecode,find-live", "find-live takes a Program, but emit-bytecode before it"),
        ("fixpoint(" * 100_000, "column 297: groups nest over 32 deep"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_column(text, message):
    with pytest.raises(InputError) as refusal:
        parse_pipeline(text, CALC)

    assert str(refusal.value).startswith(message)


def test_mangled_text_is_read_or_refused_in_one_line():
    random, read = Random(1), 0
    pieces = [*",()[] \n\0-.é٣²", "", "fixpoint", "find-live", "emit-bytecode", "7", "\udc80"]
    for _ in range(4000):
        text = str(Pipeline(*random_members(random, 2)))
        for _ in range(random.randint(1, 2)):
            at = random.randrange(len(text) + 1)
            text = text[:at] + random.choice(pieces) + text[at + random.choice([0, 0, 1, 9]) :]
        try:
            printed = str(parse_pipeline(text, CALC))
        except InputError as error:
            assert str(error).isprintable()
        else:
            read += 1
            assert str(parse_pipeline(printed, CALC)) == printed
    assert 50 < read < 3000
