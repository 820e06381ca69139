"""Models for the gate and for the stages' tests."""

from blueprinting import PassManager, Pipeline, Session, replace
from stages.concrete_plan.ir import ConcretePlanIR, Target
from stages.concrete_plan.passes import BindTarget
from stages.concrete_plan.search import Search
from stages.distributed.ir import DistributedTaskIR
from stages.distributed.passes import Distribute
from stages.distributed.sharding import Strategy
from stages.evidence.device import read_device
from stages.hardware.device import Device
from stages.model.axes import Sizes
from stages.model.huggingface import import_config
from stages.model.ir import ModelIR, Operation, Output
from stages.model.operators import Operator
from stages.model.passes import Differentiate, Recompute
from stages.model.recomputation import Recomputation
from stages.model.transformer import Architecture, TransformerBuilder
from stages.portable_plan.ir import PortablePlanIR
from stages.portable_plan.passes import FuseElementwise, PlanWork

# Hyperparameters of OpenAI's GPT-2 and of Meta's Llama models, from their config.json files.
GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_head": 12, "n_layer": 12, "vocab_size": 50257}


def llama(hidden, ffn, layers, heads, kv_heads, vocab, **more):
    return {
        "model_type": "llama",
        "hidden_size": hidden,
        "intermediate_size": ffn,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocab,
        **more,
    }


LLAMA_3_2_1B = llama(2048, 8192, 16, 32, 8, 128256, tie_word_embeddings=True)
LLAMA_3_70B = llama(8192, 28672, 80, 64, 8, 128256)

SMALL_GPT2 = {**GPT2, "n_embd": 6, "n_head": 2, "n_layer": 4, "vocab_size": 10, "n_positions": 5}
SMALL_LLAMA = llama(6, 8, 4, 4, 2, 10, head_dim=4)

A100 = read_device("a100")


def blueprinting_strategy(value_type):
    return {
        ModelIR: random_case,
        DistributedTaskIR: random_distributed,
        PortablePlanIR: random_portable,
        ConcretePlanIR: random_concrete,
        Device: random_device,
    }.get(value_type)


def random_case(random, size, trained_share=0.35):
    """A small model of about `size` forward nodes, and a session whose strategy divides it."""
    pipeline = random.choice([1, 1, 2, 2, 3])
    strategy = Strategy(
        tensor=random.choice([1, 2, 2]),
        pipeline=pipeline,
        data=random.choice([1, 1, 2]),
        microbatch=random.choice([None, 1]),
        interleave=2 if pipeline == 2 and random.random() < 0.4 else 1,
        sequence_parallel=random.random() < 0.5,
    )
    model = _with_waste(_random_model(random, size, strategy), random)
    if random.random() < trained_share:
        model = PassManager().run(Differentiate(), model).ir
    return model, Session(
        strategy,
        Recomputation(mode=random.choice(["selective", "full"])),
        Target(alignment=random.choice([4, 16, 64])),
        Search(budget=random.choice([4, 16])),
        random_device(random, size),
        seed=random.randrange(100),
    )


def random_distributed(random, size):
    return _lowered(random, size, Distribute())


def random_portable(random, size):
    """Some of the small ones do not fit their target."""
    plan, session = _lowered(random, size, Distribute(), PlanWork())
    tight = size < 50 and random.random() < 0.2
    return plan, session.with_bindings(Target(capacity_bytes=2**14)) if tight else session


def random_concrete(random, size):
    """Half of these have no memory to spare."""
    plan, session = _lowered(
        random, size, Distribute(), PlanWork(), FuseElementwise(), BindTarget()
    )
    capacity = random.choice([None, plan.peak_bytes])
    return replace(plan, target=replace(plan.target, capacity_bytes=capacity)), session


def _lowered(random, size, *passes):
    model, session = random_case(random, size // 2, trained_share=0.6)
    first = [Recompute()] if random.random() < 0.3 else []
    return PassManager().run(Pipeline(*first, *passes), model, session).ir, session


def random_device(random, size):
    """An A100 that is slow enough for the work of a small model to matter."""
    node = replace(A100.links[0], max_ranks=random.choice([2, 8]))
    return replace(
        A100,
        hbm=replace(A100.hbm, bandwidth_bytes_per_s=10.0 ** random.randint(7, 12)),
        links=(node, A100.links[1]),
        compute_and_memory_overlap=random.random() < 0.3,
    )


def _random_model(random, size, strategy):
    def maybe():
        return random.random() < 0.35

    architecture = Architecture(
        norm=random.choice(["layer_norm", "rms_norm"]),
        activation=random.choice(["gelu", "silu", "relu"]),
        rotary_base=None if maybe() else 100.0,
        **{name: maybe() for name in _SWITCHES},
        **{f"{name}_dropout": 0.25 * maybe() for name in ("embedding", "attention", "residual")},
    )
    sizes = Sizes(
        batch=strategy.data * (2 if strategy.interleave > 1 else random.choice([1, 2, 2, 3])),
        sequence=2 * random.randint(1, 2),
        hidden=random.randint(3, 4),
        kv_heads=2,
        group=random.randint(1, 2),
        head_dim=random.randint(2, 3),
        ffn=2 * random.randint(1, 2),
        vocab=random.choice([4, 5, 6]),
        positions=4,
    )
    chunks, blocks = strategy.pipeline * strategy.interleave, 1 + size // 25
    layers = chunks * -(-blocks // (2 * chunks))
    chosen = set(random.sample(range(2 * layers), blocks))
    builder = TransformerBuilder(architecture, sizes)
    x = builder.embed()
    for layer in range(layers):
        builder.layer += 1
        x = builder.attention(x) if 2 * layer in chosen else x
        x = builder.mlp(x) if 2 * layer + 1 in chosen else x
    return builder.finish(x)


_SWITCHES = (
    *("gated", "qkv_bias", "projection_bias", "mlp_bias"),
    *("qk_norm", "scaled_embedding", "tied"),
)


def _with_waste(model, random):
    """Compute some values twice and add the two; compute others for nothing."""
    nodes, renamed = [], {}
    for node in model.nodes:
        if isinstance(node, Output):
            node = replace(node, value=renamed.get(node.value, node.value))
        if not isinstance(node, Operation):
            nodes.append(node)
            continue
        node = replace(node, operands=tuple(renamed.get(x, x) for x in node.operands))
        nodes.append(node)
        if random.random() < 0.08:
            nodes.append(twin := replace(node, id=f"{node.id}.twin"))
            if node.dtype == "float16" and random.random() < 0.6:
                term = node.operator.equation.partition("->")[2]
                add = Operator(name="add", equation=f"{term},{term}->{term}")
                both = replace(node, id=f"{node.id}.sum", operator=add, operands=(node.id, twin.id))
                nodes.append(both)
                renamed[node.id] = both.id
    return replace(model, nodes=tuple(nodes))


def small(config, batch=4):
    return import_config(config, batch=batch, sequence=4, dropout=True)


def output_of(planned, pass_name):
    """The IR that one pass of a plan produced."""
    checkpoints = planned.derivation.checkpoints
    return next(each.ir for each in checkpoints if each.record.pass_name == pass_name)


def edit_first(ir, field, matches, **changes):
    """The IR with changes to the first entity of `field` that `matches`."""
    entities = list(getattr(ir, field))
    position = next(number for number, entity in enumerate(entities) if matches(entity))
    entities[position] = replace(entities[position], **changes)
    return replace(ir, **{field: tuple(entities)})
