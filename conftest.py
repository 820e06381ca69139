"""What the gate runs the stages on: two real models, and small random ones that it can evaluate."""

from blueprinting import Session
from stages.concrete_plan.ir import Target
from stages.concrete_plan.search import Search
from stages.distributed.sharding import Strategy
from stages.model.huggingface import import_config
from stages.model.ir import ModelIR
from stages.model.recomputation import Recomputation
from tests.stages import samples

pytest_plugins = ["pytester"]

blueprinting_strategy = samples.blueprinting_strategy


def blueprinting_inputs(ir_type):
    if ir_type is not ModelIR:
        return []
    rest = (Recomputation(), Target(), Search(budget=2), samples.A100)
    gpt2 = import_config(samples.GPT2, batch=8, sequence=1024, dropout=True)
    llama = import_config(samples.LLAMA_3_2_1B, batch=8, sequence=4096)
    return [
        (gpt2, Session(Strategy(tensor=2, pipeline=2, data=2, interleave=2), *rest)),
        (llama, Session(Strategy(tensor=8, pipeline=4, sequence_parallel=True), *rest)),
    ]
