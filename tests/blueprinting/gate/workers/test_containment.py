"""What a pass may do and stay green, and what it may do and stay contained."""

import pytest

from blueprinting import InputError

POOLS = {
    "python": "from concurrent.futures import ThreadPoolExecutor\n"
    "POOL = ThreadPoolExecutor(2)\nwork = lambda: list(POOL.map(abs, range(4)))\nwork()",
    # A thread that the `threading` module knows nothing of, as those of a Rust library are.
    "native": "import _thread, queue\nASK, TELL = queue.SimpleQueue(), queue.SimpleQueue()\n"
    "_thread.start_new_thread(lambda: [TELL.put(n) for n in iter(ASK.get, None)], ())\n"
    "work = lambda: (ASK.put(1), TELL.get())",
}


@pytest.mark.parametrize("pool", POOLS)
def test_threads_that_are_started_at_import_work(calc, pool):
    calc.edit("Word =", f"{POOLS[pool]}\nWord =")
    calc.in_fold("work()")

    tests = ["transaction", "replay"] if pool == "python" else ["transaction"]
    assert set(calc.gate(*tests, inputs=20)) == {"passed"}


def test_a_pass_may_use_the_alarm(calc):
    calc.in_fold(
        "import signal",
        "former = signal.signal(signal.SIGALRM, lambda *_: 1 / 0)",
        "signal.alarm(60), time.sleep(0.03), signal.alarm(0)",
        "signal.signal(signal.SIGALRM, former)",
    )

    assert calc.gate("transaction", inputs=30, timeout=0.3) == ["passed"]


def test_a_base_exception_keeps_its_input(calc):
    calc.in_fold("if len(program.nodes) > 2: raise type('PanicException', (BaseException,), {})")

    assert calc.gate("transaction") == ["failed"]
    assert "raised PanicException" in calc.text and calc.report.failures[0].size == 3
    assert calc.gate("transaction", of="remove-dead") == ["passed"]


def test_a_pass_that_asks_to_be_skipped_is_skipped_and_its_neighbour_is_not(calc):
    calc.in_fold("import pytest", "pytest.importorskip('no_such_solver')")

    assert set(calc.gate("transaction", "results", "relation[folded]", "scale")) == {"skipped"}
    assert "no_such_solver" in calc.text
    assert calc.gate("transaction", of="remove-dead") == ["passed"]


def test_a_skip_on_one_branch_hides_no_fault_on_another(calc):
    calc.in_fold(
        "if len(program.nodes) % 2: __import__('pytest').importorskip('no_such_solver')",
        "assert len(program.nodes) < 300",
    )

    assert calc.gate("transaction", "replay", inputs=40) == ["passed", "passed"]
    assert calc.report.declined and calc.report.accepted
    calc.edit("% 2:", "in (3, 4):")
    assert calc.gate("replay", "scale", inputs=40) == ["passed", "failed"]


def test_the_watchdog_does_not_interrupt_a_native_read(calc):
    calc.in_fold(
        "import subprocess",
        "with subprocess.Popen('sleep .1; echo', shell=True, stdout=subprocess.PIPE) as child:",
        "    buffer = ctypes.create_string_buffer(1)",
        "    assert ctypes.CDLL(None).read(child.stdout.fileno(), buffer, 1) == 1",
    )

    assert calc.gate("transaction", inputs=3) == ["passed"]


def test_a_pass_that_blocks_for_good_still_hangs(calc):
    calc.in_fold("os.read(os.pipe()[0], 1)")

    assert calc.gate("transaction", inputs=3, timeout=0.2) == ["failed"]
    assert "hangs" in calc.text and "in fold" in calc.text


def test_memory_is_capped_and_the_hog_is_run_few_times(calc):
    log = calc.root / "runs"
    calc.in_fold(f"print(file=open({str(log)!r}, 'a'))", "[bytearray(2**20) for _ in range(9999)]")

    assert calc.gate("transaction", memory=128) == ["failed"]
    assert "takes over 128 MB" in calc.text and "saved:" in calc.text
    assert len(log.read_text()) < 25


def test_an_import_that_blocks_in_a_second_interpreter_gets_a_verdict(calc):
    lock = calc.root / "lock"
    calc.edit("Word =", f"import fcntl\nfcntl.flock(LOCK := open({str(lock)!r}, 'w'), 2)\nWord =")

    assert calc.gate("transaction", "replay", inputs=5, timeout=0.5) == ["passed", "failed"]
    assert "importing the project did not finish" in calc.text and "in <module>" in calc.text


def test_an_import_that_crashes_is_an_error_that_says_where(calc):
    calc.edit("Word =", "ctypes.string_at(0)\nWord =")

    with pytest.raises(InputError, match=r"(?s)ended the interpreter.*calc.py:\d+ in <module>"):
        calc.gate("transaction")


def test_megabytes_of_data_earn_seconds_and_not_hours(calc):
    calc.write(
        "blob.py",
        """
        import time
        from blueprinting import IR, DerivationPass, derivation

        class Model(IR):
            schema_name, schema_version = "model", 1
            weights: bytes

        def spin(model, context):
            while len(model.weights) > 7_999_999: pass
            return model

        @derivation("spin", revision=1, normalizer=spin)
        class Spin(DerivationPass[Model, Model]): ...

        def blueprinting_inputs(ir_type):
            return [Model(weights=bytes(8_000_000))]
    """,
    )

    assert calc.gate("transaction", of="spin", inputs=0, timeout=0.5) == ["failed"]
    assert "hangs: it was still running after 0.9 s" in calc.text


def test_a_folder_that_cannot_be_written_gets_one_line_and_the_same_verdicts(calc):
    (calc.root / ".blueprinting").write_text("a file, where the folder should be")
    calc.in_fold("assert len(program.nodes) != 5")

    assert calc.gate("transaction", "results", fuzz=1) == ["failed", "passed"]
    assert [note[:40] for note in calc.report.notes] == ["inputs cannot be saved in .blueprinting:"]
