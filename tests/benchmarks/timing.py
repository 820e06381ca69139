import gc
import resource
import subprocess
import sys
import time


def cpu_seconds(run, setup=lambda: None, repeats=3):
    """The least process CPU time of `run(setup())`, with the garbage collector on."""
    samples = []
    for _ in range(repeats):
        argument = setup()
        gc.collect()
        started = time.process_time()
        result = run(argument)
        samples.append(time.process_time() - started)
        del argument, result
    return min(samples)


def command_seconds(folder, module, *arguments, codes=(0,)):
    """CPU seconds, and seconds on the clock, of `python -m module`."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments], cwd=folder, capture_output=True
    )
    assert done.returncode in codes, done.stdout + done.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, time.perf_counter() - started
