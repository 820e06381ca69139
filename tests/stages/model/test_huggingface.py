"""Expected figures are from transformers 5.27 and torch 2.13's FlopCounterMode."""

import json

import pytest

from blueprinting import InputError, PassManager, Pipeline, verify
from stages.model.counts import COUNTS
from stages.model.huggingface import import_config, read_config
from stages.model.passes import CountWork, Differentiate
from tests.stages.samples import GPT2, SMALL_GPT2, SMALL_LLAMA, llama

# The published models' hyperparameters; then parameters, and forward FLOPs at 1x512 and 2x1024.
PUBLISHED = {
    "gpt2": (
        GPT2,
        (124_439_808, 136_160_477_184, 583_296_614_400),
    ),
    "distilgpt2": (
        {**GPT2, "n_layer": 6},
        (81_912_576, 87_842_095_104, 370_695_733_248),
    ),
    "llama-2-7b": (
        llama(4096, 11008, 32, 32, 32, 32000),
        (6_738_415_616, 6_903_086_186_496, 28_162_100_559_872),
    ),
    "llama-3-8b": (
        llama(4096, 14336, 32, 32, 8, 128256),
        (8_030_261_248, 7_822_209_187_840, 31_838_592_565_248),
    ),
    "llama-3-70b": (
        llama(8192, 28672, 80, 64, 8, 128256),
        (70_553_706_496, 71_856_950_345_728, 290_176_580_452_352),
    ),
    "smollm2-135m-instruct": (
        llama(576, 1536, 30, 9, 3, 49152, tie_word_embeddings=True),
        (134_515_008, 155_826_782_208, 695_784_701_952),
    ),
    "mistral-7b": (
        llama(4096, 14336, 32, 32, 8, 32000, model_type="mistral"),
        (7_241_732_096, 7_418_482_262_016, 30_223_684_861_952),
    ),
    "qwen2.5-0.5b": (
        llama(896, 4864, 24, 14, 2, 151936, model_type="qwen2", tie_word_embeddings=True),
        (494_032_768, 528_364_863_488, 2_203_653_767_168),
    ),
    "qwen3-0.6b": (
        llama(
            1024,
            3072,
            28,
            16,
            8,
            151936,
            model_type="qwen3",
            tie_word_embeddings=True,
            head_dim=128,
        ),
        (596_049_920, 670_417_551_360, 2_922_188_374_016),
    ),
    "gemma-7b": (
        llama(3072, 24576, 28, 16, 16, 256000, model_type="gemma", head_dim=256),
        (8_537_680_896, 8_862_665_015_296, 35_931_696_398_336),
    ),
    "phi-3-mini-128k": (
        llama(3072, 8192, 32, 32, 32, 32064, model_type="phi3"),
        (3_821_079_552, 3_914_795_581_440, 16_071_499_186_176),
    ),
}


def counts(config, *passes, **shape):
    model = import_config(config, **shape)
    return PassManager().run(Pipeline(*passes, CountWork()), model).analysis(COUNTS)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_models_have_their_parameters_and_flops(name):
    config, (parameters, short, long) = PUBLISHED[name]

    forward = counts(config, batch=1, sequence=512)
    training = counts(config, Differentiate(), batch=2, sequence=1024, dropout=True)

    assert (forward.parameters, forward.matmul_flops) == (parameters, short)
    assert (training.parameters, training.matmul_flops) == (parameters, 3 * long)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("gpt2", 124_439_808),
        ("llama", 6_738_415_616),
        ("mistral", 7_241_732_096),
        ("qwen2", 12_049_846_272),
        ("qwen3", 12_049_461_248),
        ("gemma", 8_537_680_896),
        ("phi3", 3_821_079_552),
    ],
)
def test_each_type_has_its_own_defaults(kind, parameters):
    assert counts({"model_type": kind}).parameters == parameters


@pytest.mark.parametrize(
    ("kind", "keys", "expected"),
    [
        (
            "gpt2",
            {"vocab_size": 1000, "n_embd": 192, "num_attention_heads": 96, "n_inner": 100}
            | {"n_positions": 2048, "num_key_value_heads": 8, "head_dim": 16},
            (773_284, 24_576_000),
        ),
        (
            "llama",
            {"vocab_size": 33001, "intermediate_size": 512, "num_attention_heads": 16}
            | {"head_dim": 48},
            (289_242_368, 9_860_546_560),
        ),
        (
            "qwen2",
            {"hidden_size": 384, "intermediate_size": 100, "head_dim": 16},
            (117_591_168, 3_792_732_160),
        ),
        (
            "gemma",
            {"num_key_value_heads": 4, "head_dim": 48, "tie_word_embeddings": False},
            (1_805_268_096, 65_206_222_848),
        ),
        (
            "phi3",
            {"vocab_size": 33001, "num_key_value_heads": None, "head_dim": 16}
            | {"num_hidden_layers": 2},
            (366_351_360, 16_959_340_544),
        ),
    ],
)
def test_each_type_reads_only_its_own_optional_keys(kind, keys, expected):
    config = {"model_type": kind, "num_hidden_layers": 1, "attention_bias": True, "mlp_bias": True}

    found = counts(config | keys, batch=2, sequence=16)

    assert (found.parameters, found.matmul_flops) == expected


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("gpt2", [0.72566, 0.30465, -2.20932]),
        ("llama", [0.09161, -0.08479, 0.876248]),
        ("mistral", [0.09161, -0.08479, 0.876248]),
        ("qwen2", [-1.271537, -1.311185, -0.986456]),
        ("qwen3", [-0.224684, -0.641043, 0.498041]),
        ("gemma", [0.031486, 0.100619, -1.434]),
        ("phi3", [0.091615, -0.084786, 0.876256]),
    ],
)
def test_logits_are_those_of_transformers_with_the_same_weights(kind, expected):
    config = llama(8, 12, 2, 4, 2, 10, head_dim=4, model_type=kind)
    config = {**SMALL_GPT2, "n_layer": 2} if kind == "gpt2" else config

    logits = import_config(config, batch=2, sequence=4).evaluate(0)["output", "logits"]

    assert list(logits[1, 3, :3]) == pytest.approx(expected, abs=2e-6)


def test_whole_numbers_may_be_written_with_a_point_or_in_quotes():
    assert import_config({**GPT2, "n_embd": 768.0, "n_layer": "12"}) == import_config(GPT2)


def test_both_spellings_of_the_rotary_base_are_read():
    old = import_config({**SMALL_LLAMA, "rope_theta": 500})
    new = import_config({**SMALL_LLAMA, "rope_parameters": {"rope_theta": 500.0}})

    verify(old)
    assert old == new != import_config(SMALL_LLAMA)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ([], "model_type: missing"),
        ({"model_type": "mixtral"}, "'mixtral' is not supported; use one of gpt2, llama"),
        ({"model_type": ["llama"]}, "is not supported"),
        ({**GPT2, "n_embd": "wide"}, "n_embd: Expected `int`, got `str`"),
        ({**GPT2, "n_layer": True}, "n_layer: Expected `int`, got `bool`"),
        ({**GPT2, "n_layer": 10**9}, "n_layer: Expected `int` <= 4096"),
        ({**GPT2, "n_head": 7}, "the 7 attention heads must divide the hidden size of 768"),
        ({**GPT2, "n_positions": 8}, "8 is too few for a sequence of 16"),
        ({**GPT2, "add_cross_attention": True}, "only decoder-only"),
        ({**SMALL_LLAMA, "intermediate_size": None}, "intermediate_size: Expected `int`"),
        ({**SMALL_LLAMA, "num_key_value_heads": 3}, "3 must divide the 4 attention heads"),
        ({**SMALL_LLAMA, "hidden_act": "mish"}, "hidden_act: 'mish' is not supported"),
    ],
)
def test_a_bad_config_is_refused_by_file_and_key(tmp_path, config, message):
    path = tmp_path / "config.json"
    path.write_text(json.dumps(config))

    with pytest.raises(InputError, match=f"config.json: .*{message}"):
        read_config(path, sequence=16)
