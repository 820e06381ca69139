"""Following the passes and rules that run inside a pass, to learn whose work a change is.

A pipeline's clean-up changes most models, whether or not the pass that it follows did anything.
So the model is compared each time that control goes from the pass's own code to the library's.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from onnx_ir import Model
from onnx_ir.passes import PassBase, PassManager, PassResult, Sequential

from blueprinting.adapters.onnx.ir.storage import encode
from blueprinting.errors import InvalidIR, LimitError


class Watch:
    """One run of a pass on the model whose encoding is `data`."""

    def __init__(self, data: bytes) -> None:
        self.late_failures: dict[BaseException, tuple[PassBase, PassBase]] = {}
        """What a member of a pipeline raised, with the member that ran before it, and itself."""
        self._expected: bytes | None = data
        """The model as the library last left it. None once the pass has changed it itself."""
        self._in_library = self._has_tried_rules = False
        self._callers: list[PassBase] = []
        self._last_members: dict[int, PassBase] = {}

    @contextmanager
    def installed(self) -> Iterator[None]:
        with ExitStack() as stack:
            _wrap(stack, PassBase, "__call__", self._run_pass)
            if rewriter := sys.modules.get("onnxscript.rewriter"):
                _wrap(stack, rewriter.RewriteRuleSet, "apply_to_model", self._try_rules)
            yield

    def is_incidental(self, output: bytes) -> bool:
        """Whether the pass's own code left the model alone."""
        return output == self._expected

    def _run_pass(self, call: Callable[..., PassResult], pass_: PassBase, given: Any) -> PassResult:
        caller = self._callers[-1] if self._callers else None
        is_member = isinstance(caller, Sequential) and any(pass_ is p for p in caller.passes)
        was_in_library = self._in_library
        self._hand_over(self._only_serves(pass_), getattr(given, "model", given))
        self._callers.append(pass_)
        try:
            result = call(pass_, given)
        except Exception as error:
            self._expected = None  # if it is caught, nobody can say who did what
            if is_member and (previous := self._last_members.get(id(caller))):
                self.late_failures[error] = previous, pass_
            raise
        finally:
            self._callers.pop()
            self._last_members.pop(id(pass_), None)
        if is_member:
            self._last_members[id(caller)] = pass_
        self._hand_over(was_in_library, result.model)
        return result

    def _try_rules(self, call: Callable[..., int], rules: Any, model: Model, **options: Any) -> int:
        """onnxscript notes the types of constants, and may drop dead nodes, as it tries rules."""
        was_in_library, self._has_tried_rules = self._in_library, True
        self._hand_over(True, model)
        if count := call(rules, model, **options):
            self._expected = None
        self._hand_over(was_in_library, model)
        return count

    def _only_serves(self, pass_: PassBase) -> bool:
        """onnx_ir's passes are what is being tested, unless they accompany another, or rules."""
        if _is_stock(pass_):
            return self._in_library or self._has_tried_rules
        is_driver = type(pass_).__module__ == "onnxscript.rewriter"
        return is_driver or _is_pipeline(pass_)

    def _hand_over(self, to_library: bool, model: Model) -> None:
        if self._expected is not None and to_library != self._in_library:
            if not to_library:
                self._expected = _encoded(model)
            elif _encoded(model) != self._expected:
                self._expected = None
        self._in_library = to_library


def _wrap(stack: ExitStack, owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    """Until `stack` closes. Neither library has a hook for observers."""
    original = getattr(owner, name)
    stack.callback(setattr, owner, name, original)
    setattr(owner, name, lambda *arguments, **options: wrapper(original, *arguments, **options))


def _is_pipeline(pass_: PassBase) -> bool:
    return type(pass_).call in (Sequential.call, PassManager.call)


def _is_stock(pass_: Any) -> bool:
    """Whether it consists of nothing but the passes that come with onnx_ir."""
    if _is_pipeline(pass_):
        return all(map(_is_stock, pass_.passes))
    return type(pass_).__module__.startswith("onnx_ir.passes.common.")


def _encoded(model: Model) -> bytes | None:
    try:
        return encode(model)
    except (InvalidIR, LimitError):  # between two steps of a pass, a model may be anything
        return None
