"""onnxruntime, with its own optimisations and its telemetry off."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from threading import Timer
from typing import Any

# The import itself reads this. Without it, it stores a device id and starts an uploading thread.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime  # type: ignore[import-untyped]
from onnx import NodeProto, TypeProto, ValueInfoProto, helper

from blueprinting.adapters.onnx.ir.storage import one_line
from blueprinting.errors import Unrunnable

# All that can be done if it was imported before us, or is a build that ignores the variable.
onnxruntime.disable_telemetry_events()

LOOP_SECONDS = 2
Opsets = tuple[tuple[str, int], ...]

_FATAL_ONLY = 4
_ERROR_CODE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S+\.(?:cc|h|cpp):\d+ ")


class RuntimeRefusal(Unrunnable):
    """onnxruntime could not load or run a model."""

    def __init__(self, error: object) -> None:
        super().__init__(_ERROR_CODE.sub("", one_line(error)))


class EndlessLoop(RuntimeRefusal):
    """Other inputs are not worth the wait."""


@cache
def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.log_severity_level = _FATAL_ONLY
    return options


class Loaded:
    """A model that is ready to run."""

    def __init__(self, data: bytes) -> None:
        self._may_spin = b"Loop" in data
        try:
            self._session = onnxruntime.InferenceSession(
                data, _options(), ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # noqa: BLE001 - its exceptions share no base of their own
            raise RuntimeRefusal(f"onnxruntime cannot load it: {error}") from None

    def run(self, feeds: Mapping[str, Any]) -> list[Any]:
        options = onnxruntime.RunOptions()
        options.log_severity_level = _FATAL_ONLY
        alarm = (
            Timer(LOOP_SECONDS, setattr, (options, "terminate", True)) if self._may_spin else None
        )
        try:
            if alarm:
                alarm.start()
            return list(self._session.run(None, feeds, options))
        except Exception as error:  # noqa: BLE001 - as above
            if options.terminate:
                raise EndlessLoop(f"a Loop ran for over {LOOP_SECONDS} s") from None
            raise RuntimeRefusal(f"onnxruntime: {error}") from None
        finally:
            if alarm:
                alarm.cancel()
                alarm.join()  # a process that has a thread cannot safely be forked


def load_node(node: NodeProto, types: Mapping[str, TypeProto], opsets: Opsets) -> Loaded:
    """A model of one node, whose inputs have `types`."""
    inputs: Sequence[ValueInfoProto] = [helper.make_value_info(*item) for item in types.items()]
    outputs = [ValueInfoProto(name=name) for name in node.output if name]
    model = helper.make_model(
        helper.make_graph([node], "node", inputs, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets],
        ir_version=10,
    )
    return _load_small(model.SerializeToString())


_load_small = lru_cache(maxsize=512)(Loaded)
