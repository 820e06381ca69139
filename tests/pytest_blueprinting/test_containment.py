import os
import signal
import subprocess
import sys
import time

import pytest

FOLD = "                value = apply("
TRANSACTION = "bp::fold-constants::transaction"


def plant(calc, statement):
    calc.edit("calc.py", "import operator", "import operator, os, re, subprocess, sys, time")
    calc.edit("calc.py", FOLD, f"                {statement}\n{FOLD}")


def survivors(folder):
    """Processes that were started in `folder`, given a moment to die."""
    for _ in range(100):
        listing = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True)
        if not (found := [line for line in listing.splitlines() if str(folder) in line]):
            break
        time.sleep(0.1)
    return found


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("time.sleep(999)", "hangs: it was still running"),
        ("sum(range(10**12))", "hangs, deaf to interrupts"),
        ("os.kill(os.getpid(), 9)", "kills the interpreter"),
    ],
)
def test_a_pass_that_never_returns_fails_alone_with_its_input_saved(calc, statement, message):
    plant(calc, statement)
    result = calc.gate(TRANSACTION, "bp::remove-dead::transaction", "--bp-timeout=0.3")

    result.assert_outcomes(failed=1, passed=1)
    result.stdout.fnmatch_lines([f"fold-constants {message}*", "  saved: *"])
    assert not survivors(calc.path)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_run(calc, how):
    child = "[sys.executable, '-c', 'import time; time.sleep(999)', os.getcwd()]"
    start = f"subprocess.Popen({child}, start_new_session=True)"
    plant(
        calc,
        f"{start}; open('started', 'w'); sum(range(10**12))",
    )
    run = subprocess.Popen(
        [sys.executable, "-m", "pytest", TRANSACTION],
        stdout=subprocess.DEVNULL,
        env=os.environ | {"TMPDIR": str(calc.path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (calc.path / "started").exists():
        assert run.poll() is None
        time.sleep(0.05)
    run.send_signal(how)

    assert run.wait(30) != 0
    assert not survivors(calc.path)
    assert not list(calc.path.glob("blueprinting-*"))
