"""Throwaway passes for tests, from a function and the keywords of `derivation`."""

from types import FunctionType, new_class

from calc import Program

from blueprinting import DerivationPass, derivation


def make_pass(function, source=Program, target=None, *, name="made", run=None, **contract):
    normalizer = FunctionType(
        function.__code__, function.__globals__, "normalizer", None, function.__closure__
    )
    normalizer.__qualname__ = "normalizer"  # tests may close over state, which users may not
    base, body = DerivationPass[source, target or source], {"run": run} if run else {}
    cls = new_class("Made", (base,), exec_body=lambda namespace: namespace.update(body))
    return derivation(name, **{"revision": 1} | contract, normalizer=normalizer)(cls)()
