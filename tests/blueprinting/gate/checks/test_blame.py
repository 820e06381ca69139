"""A fault of a rule or of an adapter is red, and is laid at its own door."""

import pytest

ADAPTER = """
    from blueprinting import Adapter, Applied, adopt, register

    class Word(str):
        pass

    class Words(Adapter[Word]):
        ir_type, schema_name, suffixes = Word, "word", (".word",)

        def encode(self, ir): return ir.encode()
        def decode(self, data): return Word(data.decode())
        def show(self, ir): return str(ir)
        def size(self, ir): return len(ir)
        def problems(self, ir): return ()
        def evaluate(self, ir, seed): return sorted(ir)
        def generate(self, random, size): return Word("".join(random.choices("abcz", k=size)))
        def smaller(self, ir): return [Word(ir[:n] + ir[n + 1 :]) for n in range(len(ir))]
        def apply(self, foreign_pass, ir): return foreign_pass(ir)

    def tidy(word):
        return Applied(Word("".join(sorted(word))))

    register(Words())
    adopt(tidy, ir=Word)
"""
RULE = "\n    def problems(self, index):\n        "
TIDY = 'Applied(Word("".join(sorted(word))))'


@pytest.fixture
def words(calc):
    (calc.root / "calc.py").unlink()
    calc.write("calc.py", ADAPTER)
    return calc


@pytest.mark.parametrize(
    ("owner", "field"), [("Binary", "    rhs: Ref[Node]\n"), ("Program", "    result: Ref[Node]\n")]
)
def test_a_rule_that_raises_where_nothing_objects_is_shown_reduced(calc, owner, field):
    nodes = "[self]" if owner == "Binary" else "self.nodes"
    rule = f"""
    def problems(self, index):
        for node in {nodes}:
            if isinstance(node, Binary) and node.op == "mul":
                yield from index[node.lhs].warnings
"""
    calc.edit(field, field + rule)

    assert calc.gate("transaction") == ["failed"]
    assert f"a faulty rule: on its input, {owner}.problems raised AttributeError" in calc.text
    assert calc.report.failures[0].size == 2


def test_a_rule_may_trip_over_what_another_rule_refuses(calc):
    calc.edit(
        "    slot: Slot\n",
        "    slot: Slot\n" + RULE + "if self.slot == 0: yield 'slot 0 is taken'\n",
    )
    calc.edit(
        "    rhs: Ref[Node]\n",
        "    rhs: Ref[Node]\n" + RULE + "return [][: 1 // getattr(index[self.lhs], 'slot', 1)]\n",
    )

    assert calc.gate("transaction") == ["passed"]


@pytest.mark.parametrize(
    ("old", "new", "words_"),
    [
        (
            "problems(self, ir): return ()",
            "problems(self, ir): return {'zz' in ir: ()}[False]",
            "Words.problems raised KeyError",
        ),
        (
            "return ir.encode()",
            "return ir.encode() if len(ir) < 9 or ir != ''.join(sorted(ir)) else 1 / 0",
            "on its output, the adapter's Words.encode raised ZeroDivisionError",
        ),
        (
            "random, size): return",
            "random, size): return 1 / (size - 8) and",
            "the adapter's Words.generate raised ZeroDivisionError",
        ),
        (
            "return foreign_pass(ir)",
            "return foreign_pass(ir, 1)",
            "the adapter's Words.apply raised TypeError",
        ),
    ],
)
def test_an_adapter_s_exception_is_blamed_on_the_adapter(words, old, new, words_):
    words.edit(old, new)

    assert words.gate("transaction", of="tidy") == ["failed"]
    assert words_ in words.text


@pytest.mark.parametrize("mishap", ["1 / 0", "__import__('os').abort()"])
def test_a_fault_is_not_lost_with_the_reducer(words, mishap):
    words.edit(TIDY, "Applied(Word('z')) if len(word) == 14 else " + TIDY)
    words.edit("smaller(self, ir): return", f"smaller(self, ir): return {mishap} or")

    assert words.gate("results", of="tidy") == ["failed"]
    assert "tidy changed the program's results" in words.text and "saved:" in words.text


def test_a_fatal_input_is_reported_though_reducing_it_is_fatal_too(words):
    words.edit(TIDY, "__import__('os').abort()")
    words.edit("smaller(self, ir): return", "smaller(self, ir): return __import__('os').abort() or")

    assert words.gate("transaction", of="tidy") == ["failed"]
    assert "tidy kills the interpreter" in words.text and "saved:" in words.text


def test_a_false_modified_flag_does_not_hide_a_miscompile_on_the_same_input(words):
    words.edit(TIDY, "Applied(Word(word.replace('z', 'a')), modified=False)")

    assert words.gate("transaction", "results", of="tidy") == ["failed", "failed"]
    assert "reported modified=False" in words.text and "changed the program's results" in words.text


def test_changes_that_a_driver_made_do_not_test_the_pass(words):
    words.edit(TIDY, TIDY[:-1] + ", incidental=True)")

    assert words.gate("transaction", "results", of="tidy") == ["failed", "skipped"]
    assert "none of 100 inputs was changed by it, but for the clean-up of a driver" in words.text
    assert words.gate("results", of="tidy") == ["failed"]


def test_a_file_that_does_not_parse_is_named(words):
    (words.root / "inputs").mkdir()
    (words.root / "inputs/bad.word").write_bytes(b"\xff")

    assert words.gate("transaction", of="tidy", corpus=(words.root / "inputs",)) == ["failed"]
    assert "bad.word: not a valid word: UnicodeDecodeError" in words.text


@pytest.mark.parametrize(
    ("method", "value"),
    [
        ("generate(self, random, size)", "Word(''.join(random.choices('abcz', k=size)))"),
        ("mutate(self, ir, random, hints)", "Word(ir + 'a')"),
        ("interface_changes(self, before, after)", "()"),
        ("same_results(self, output, before, after)", "before == after"),
    ],
)
def test_a_native_runtime_s_death_is_not_the_pass_s_wherever_it_is_called(words, method, value):
    words.edit(
        "\ndef tidy",
        f"""
    evaluator_may_crash = True

    def {method}:
        import os
        if not os.path.exists(mark := __file__ + ".died"):
            os.mkdir(mark), os.abort()
        return {value}

def tidy""",
    )

    assert words.gate("transaction", "results", of="tidy") == ["passed", "passed"]
    assert words.report.notes == ["restarted 1 times, as a generator or evaluator died"]


def test_a_comparison_that_kills_the_interpreter_is_the_evaluator_s_fault(words):
    words.edit("\ndef tidy", "    def same_results(self, *_): __import__('os').abort()\ndef tidy")

    assert words.gate("results", of="tidy") == ["failed"]
    assert "faulty evaluator: comparing results kills the interpreter" in words.text


def test_a_hang_where_no_limit_is_set_is_stopped_too(words):
    words.edit(TIDY, "Applied(Word('z'))")
    words.edit(
        "smaller(self, ir): return", "smaller(self, ir):\n        while 1: pass\n        return"
    )

    assert words.gate("results", of="tidy", inputs=3, timeout=0.2) == ["failed"]
    assert "Reduction stopped early: the adapter's Words.smaller" in words.text
