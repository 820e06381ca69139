import gc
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
