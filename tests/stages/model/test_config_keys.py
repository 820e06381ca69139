"""Class names and expected figures are from transformers 5.27 and torch 2.13's FlopCounterMode."""

import re

import pytest

from blueprinting import InputError
from stages.model.counts import count
from stages.model.huggingface import DEFAULTS, import_config
from tests.stages.samples import SMALL_GPT2, SMALL_LLAMA, llama

# Each type's prefix, and the ending of its causal language model.
CLASSES = {
    "gpt2": ("GPT2", "LMHeadModel"),
    "llama": ("Llama", "ForCausalLM"),
    "mistral": ("Mistral", "ForCausalLM"),
    "qwen2": ("Qwen2", "ForCausalLM"),
    "qwen3": ("Qwen3", "ForCausalLM"),
    "gemma": ("Gemma", "ForCausalLM"),
    "phi3": ("Phi3", "ForCausalLM"),
}
OTHER_HEADS = [
    "Model",
    "ForSequenceClassification",
    "ForTokenClassification",
    "ForQuestionAnswering",
    "DoubleHeadsModel",
    "ForRewardModel",
]


def small_config(kind):
    return SMALL_GPT2 if kind == "gpt2" else {**SMALL_LLAMA, "model_type": kind}


@pytest.mark.parametrize("kind", DEFAULTS)
def test_only_the_language_model_of_each_type_is_imported(kind):
    prefix, ending = CLASSES[kind]
    config, fix = small_config(kind), re.escape(f'set it to ["{prefix}{ending}"]')

    assert import_config({**config, "architectures": [prefix + ending]}) == import_config(config)
    for name in [prefix + head for head in OTHER_HEADS] + ["MixtralForCausalLM"]:
        with pytest.raises(InputError, match=f"^architectures: '{name}' is not supported.*{fix}"):
            import_config({**config, "architectures": [name]})


@pytest.mark.parametrize(
    "names", ["LlamaModel", ["LlamaForCausalLM", "LlamaModel"], [None], [["LlamaForCausalLM"]], 3]
)
def test_no_form_of_architectures_hides_another_class(names):
    with pytest.raises(InputError, match=r"^architectures: "):
        import_config({**SMALL_LLAMA, "architectures": names})


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("quantization_config", {"quant_method": "fp8"}, "quantized weights"),
        ("per_layer_config", {"1": {"intermediate_size": 4}}, "layers that differ"),
        ("pruned_heads", {"0": [1]}, "pruned heads"),
        ("add_cross_attention", True, "decoder-only"),
        ("is_encoder_decoder", True, "decoder-only"),
        ("output_attentions", True, "besides the logits"),
        ("output_hidden_states", True, "besides the logits"),
        ("reorder_and_upcast_attn", True, "float32 attention scores"),
        ("attn_implementation", "flash_attention_2", "only 'eager'"),
        ("dtype", "float8_e4m3fn", "only float16"),
        ("torch_dtype", "int8", "only float16"),
        ("fusion_config", {"patch_embeddings": True}, "replaced modules"),
        ("configuration_files", ["config.5.0.0.json"], "another file"),
        ("lm_head_bias", True, "output head"),
        ("full_attn_mod", 4, "layers that differ"),
        ("layer_types", ["full_attention", "linear_attention"] * 2, "'linear_attention'"),
        ("auto_map", {"AutoModelForCausalLM": "modeling.Bitnet"}, "'modeling.Bitnet'"),
        ("hidden_activation", "relu", "'relu' disagrees"),
    ],
)
def test_what_is_not_built_is_refused_with_its_cause_and_fix(key, value, cause):
    for kind in DEFAULTS:
        with pytest.raises(InputError, match=f"^{key}: .*{cause}.*; remove the key"):
            import_config({**small_config(kind), key: value})


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("num_local_experts", 8),
        ("kv_lora_rank", 512),
        ("num_nextn_predict_layers", 1),
        ("use_qk_norm", True),
        ("use_bias", False),
        ("num_dense_layers", 0),
        ("load_in_4bit", True),
        ("quantization", {"group_size": 64, "bits": 4}),
        ("vision_config", {"patch": 14}),
        ("numKVHeads", 1),
        ("d_state", 16),
        ("n_layer", 2),
        ("extras", {"deeper": [{"ffn_mult": 2}]}),
    ],
)
def test_an_unknown_key_that_describes_structure_is_refused(key, value):
    with pytest.raises(InputError, match=f"^'{key}': .*LlamaForCausalLM lacks.*; remove each"):
        import_config({**SMALL_LLAMA, key: value})


def test_all_unknown_structure_is_named_at_once():
    with pytest.raises(InputError, match=r"^'num_experts', 'mtp_depth': "):
        import_config({**SMALL_LLAMA, "num_experts": 4, "seed": 1, "mtp_depth": 1})


@pytest.mark.parametrize(
    "keys",
    [
        {"architectures": None, "quantization_config": None, "per_layer_config": {}},
        {"architectures": ["LLaMAForCausalLM"], "max_sequence_length": 2048},
        {"auto_map": {"AutoModelForCausalLM": "owner/name--modeling_llama.LlamaForCausalLM"}},
        {"pruned_heads": {}, "output_attentions": False, "add_cross_attention": False},
        {"torch_dtype": "float32", "dtype": "bfloat16", "attn_implementation": "eager"},
        {"layer_types": ["sliding_attention", "full_attention"] * 2, "max_window_layers": 2},
        {"sliding_window": 2, "use_sliding_window": True, "is_causal": False},
        {"rope_scaling": {"rope_type": "yarn", "original_max_position_embeddings": 8}},
        {"hidden_activation": "swish", "pretraining_tp": 2, "use_cache": False},
        {"id2label": {"0": "head"}, "label2id": {"head": 0}, "_num_labels": 1, "n_special": 0},
        {"summary_type": "cls_index", "summary_use_proj": True, "summary_first_dropout": 0.1},
        {"num_beams": 4, "no_repeat_ngram_size": 3, "num_return_sequences": 2, "top_k": 50},
        {"transformers.js_config": {"kv_cache_dtype": {"q4f16": "float16"}}},
        {"_name_or_path": "llama-moe", "unsloth_fixed": True, "is_llama_config": True},
        {"decoder_start_token_id": 1, "vision_start_token_id": 2, "tokenizer_class": "Llama"},
        {"training": {"batch_size": 8, "num_epochs": 3, "learning_rate": 1e-4}},
        {"use_moe": False, "num_experts": 0, "head_config": None, "use_mrope": False},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_keys_that_change_no_figure_change_nothing(keys):
    assert import_config(SMALL_LLAMA | keys) == import_config(SMALL_LLAMA)


def test_phi_4_mini_has_its_figures_despite_keys_that_transformers_never_reads():
    config = llama(3072, 8192, 32, 24, 8, 200064, model_type="phi3", tie_word_embeddings=True)
    config |= {"attention_bias": False, "mlp_bias": False, "lm_head_bias": False}
    config |= {"full_attn_mod": 1, "interpolate_factor": 1, "partial_rotary_factor": 0.75}

    found = count(import_config(config, batch=1, sequence=512))

    assert (found.parameters, found.matmul_flops) == (3_836_021_760, 4_030_961_025_024)
