"""What the gate runs the stages on: two real models, and small random ones that it can evaluate."""

from blueprinting import Session
from stages.concrete_plan.ir import Target
from stages.concrete_plan.search import Search
from stages.distributed.sharding import Strategy
from stages.evidence.device import Device, read_device
from stages.model.huggingface import import_config
from stages.model.ir import ModelIR
from stages.model.recomputation import Recomputation
from tests.stages.samples import GPT2, LLAMA_3_2_1B, random_case, random_device

pytest_plugins = ["pytester"]


def blueprinting_inputs(ir_type):
    if ir_type is not ModelIR:
        return []
    rest = (Recomputation(), Target(), Search(budget=2), read_device("a100"))
    gpt2 = import_config(GPT2, batch=8, sequence=1024, dropout=True)
    llama = import_config(LLAMA_3_2_1B, batch=8, sequence=4096)
    return [
        (gpt2, Session(Strategy(tensor=2, pipeline=2, data=2, interleave=2), *rest)),
        (llama, Session(Strategy(tensor=8, pipeline=4, sequence_parallel=True), *rest)),
    ]


def blueprinting_strategy(value_type):
    return {ModelIR: random_case, Device: random_device}.get(value_type)
