"""Refuses a `config.json` that says more about its model than the importer can build.

`LIMITS` has the keys with which transformers 5.27 builds or runs something else. Any other key that
the importer does not read is refused if its words suggest structure, unless it is in `HARMLESS`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from blueprinting import InputError


class Limit(NamedTuple):
    """Why a key is refused, and what is planned without it. Null or empty is always `allowed`."""

    cause: str
    instead: str
    allowed: tuple[object, ...] = (False,)


_DECODER_ONLY = Limit("only decoder-only models are supported", "the decoder alone")
_LOGITS_ONLY = Limit("the memory of outputs besides the logits is not counted", "without them")
# A step casts a wider checkpoint to 16 bits, but nobody stores a narrower one to widen it.
_DTYPE = Limit(
    "only float16, bfloat16 and wider checkpoints are supported",
    "16-bit weights",
    ("float16", "bfloat16", "float32", "float64", "half", "float", "double", "auto"),
)
LIMITS = {
    "quantization_config": Limit("quantized weights are not supported", "16-bit weights"),
    "dtype": _DTYPE,
    "torch_dtype": _DTYPE,
    "per_layer_config": Limit("layers that differ are not supported", "equal layers"),
    "pruned_heads": Limit("pruned heads are not supported", "every head"),
    "add_cross_attention": _DECODER_ONLY,
    "is_encoder_decoder": _DECODER_ONLY,
    "output_attentions": _LOGITS_ONLY,
    "output_hidden_states": _LOGITS_ONLY,
    "reorder_and_upcast_attn": Limit("float32 attention scores are not supported", "16-bit ones"),
    "attn_implementation": Limit(
        "only 'eager' attention is supported", "scores that are written to memory", ("eager",)
    ),
    "fusion_config": Limit("replaced modules are not supported", "the standard ones"),
    "configuration_files": Limit("transformers would read another file", "this one"),
    # Phi-4-mini carries these two, with the values that change nothing.
    "lm_head_bias": Limit("a bias on the output head is not supported", "a head without one"),
    "full_attn_mod": Limit("layers that differ are not supported", "equal layers", (1,)),
}
DENSE_LAYER_TYPES = ("full_attention", "sliding_attention", "attention")

HARMLESS = {
    # Records of how the checkpoint was made, and of how to load it.
    "transformers_weights", "transformers.js_config", "task_specific_params", "pretraining_tp",
    "base_model_tp_plan", "base_model_pp_plan", "_attn_implementation", "n_ctx",
    "_attn_implementation_autoset", "_attn_implementation_internal", "_flash_attn_2_enabled",
    # Read only by other heads, which `architectures` would name, or by other types.
    "id2label", "label2id", "classifier_dropout", "hidden_dropout", "token_classification_bias",
    "summary_type", "summary_use_proj", "summary_activation", "summary_proj_to_labels",
    "summary_first_dropout", "summary_last_dropout", "chunk_size_feed_forward",
    "cross_attention_hidden_size", "tie_encoder_decoder", "is_decoder", "tie_last_hidden_states",
    # Settings of generation, which is no part of a step.
    "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "encoder_repetition_penalty",
    "num_return_sequences", "num_assistant_tokens", "num_assistant_tokens_schedule",
    "num_beam_groups",
    # Masks and factors: every attention score is still computed and stored.
    "sliding_window", "use_sliding_window", "max_window_layers", "attention_chunk_size",
    "use_bidirectional_attention", "scale_attn_weights", "scale_attn_by_inverse_layer_idx",
    # Rotary angles, which hold no parameter and take no matmul.
    "rope_parameters", "rope_scaling", "partial_rotary_factor", "original_max_position_embeddings",
}  # fmt: skip

# What every supported model has. Even `false` or 0 says something of these, as in `use_bias`.
PARTS = {
    "layer", "block", "depth", "width", "dim", "hidden", "intermediate", "inner", "channel",
    "head", "attention", "attn", "q", "qk", "qkv", "kv", "query", "gqa", "mqa",
    "mlp", "ffn", "ff", "dff", "feedforward", "expand", "expansion",
    "gate", "gated", "gating", "glu", "swiglu", "geglu", "act",
    "activation", "linear", "dense", "proj", "projection", "bias", "residual", "parallel",
    "norm", "layernorm", "rmsnorm", "ln", "dropout", "pdrop", "decoder",
    "embedding", "embed", "embd", "emb", "vocab", "tie", "tied",
}  # fmt: skip
# What none of them has, so that `false` or 0 agrees with the importer.
EXTRAS = {
    "expert", "moe", "router", "lora", "adapter", "peft", "rank", "latent", "mla", "mtp", "nextn",
    "medusa", "eagle", "quant", "quantization", "quantize", "quantized", "bit", "bitnet", "gptq",
    "awq", "fp8", "fp4", "int8", "int4", "compression", "sparse", "sparsity", "prune", "pruned",
    "share", "shared", "sharing", "skip", "loop", "recurrent", "hybrid", "mamba", "ssm", "conv",
    "encoder", "vision", "visual", "image", "video", "audio", "speech", "mm", "projector",
    "alibi", "softcap", "softcapping", "sink", "layerdrop", "lowrank", "cycle", "pooling",
}  # fmt: skip
# A count or a size is taken to be the model's, unless it is of something in `NOT_THE_MODEL`.
QUANTITIES = {"n", "num", "d", "size", "count", "mult", "group"}
NOT_THE_MODEL = {
    "batch", "epoch", "step", "sample", "example", "dataset", "file", "label", "beam", "gpu",
    "node", "worker", "world", "parameter", "param", "context", "window", "seq", "sequence",
}  # fmt: skip
# These endings name a token of the vocabulary, whatever comes before them.
TOKEN_ENDINGS = ("_token_id", "_token_ids", "_token_index")


def require_supported(data: Mapping[str, Any], language_model: str, read: Collection[str]) -> None:
    """`language_model` is the class that the importer builds, and `read` the keys that it knows."""
    checked = {"architectures", "auto_map", "layer_types"}
    _require_architecture(data.get("architectures"), language_model)
    _require_standard_code(data.get("auto_map"), language_model)
    _require_dense_layers(data.get("layer_types"))
    for key, limit in LIMITS.items():
        if not _is_unset(value := data.get(key)) and value not in limit.allowed:
            raise InputError(f"{key}: {limit.cause}; remove the key to plan {limit.instead}")
    known = {*read, *checked, *LIMITS, *HARMLESS}
    if unknown := [key for key in data if key not in known and _is_structure(key, data[key])]:
        raise InputError(
            f"{', '.join(map(repr, unknown))}: may describe structure that {language_model} "
            "lacks, which would not be counted; remove each to plan the model without it"
        )


def _require_architecture(architectures: object, language_model: str) -> None:
    for name in _listed(architectures):
        # The first Llama checkpoints spell it LLaMAForCausalLM.
        if str(name).lower() != language_model.lower():
            raise InputError(
                f"architectures: {name!r} is not supported, only the causal language model; set it "
                f'to ["{language_model}"] to plan these layers with a language-model head'
            )


def _require_standard_code(auto_map: object, language_model: str) -> None:
    # Checkpoints older than their type in transformers, as Phi-3's, ship a copy of its class.
    code = auto_map.get("AutoModelForCausalLM") if isinstance(auto_map, dict) else None
    if code and str(code).rpartition(".")[2] != language_model:
        raise InputError(
            f"auto_map: the model's own code, {code!r}, is not supported; "
            f"remove the key to plan {language_model}"
        )


def _require_dense_layers(layer_types: object) -> None:
    for layer_type in _listed(layer_types):
        if layer_type not in DENSE_LAYER_TYPES:
            raise InputError(
                f"layer_types: {layer_type!r} is not supported; "
                "remove the key to plan full attention in every layer"
            )


def _is_structure(key: object, value: object) -> bool:
    """Whether an unknown key, or any key inside its value, seems to describe the model."""
    pending = [(str(key), value)]
    while pending:
        name, value = pending.pop()
        if _is_unset(value) or name.endswith(TOKEN_ENDINGS):
            continue
        words = _words(name)
        is_quantity = words & QUANTITIES and not words & NOT_THE_MODEL
        if words & PARTS or (value and (words & EXTRAS or is_quantity)):
            return True
        if isinstance(value, dict):
            pending += [(str(inner), item) for inner, item in value.items()]
        elif isinstance(value, list):
            pending += [("", item) for item in value]
    return False


def _words(key: str) -> set[str]:
    """The words of a snake_case or camelCase name, each also without a plural's s."""
    words = {word.lower() for word in re.findall(r"[A-Z]*[a-z]+\d*|[A-Z]+\d*", key)}
    return words | {word.removesuffix("s") for word in words}


def _listed(value: object) -> list[object]:
    if _is_unset(value):
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _is_unset(value: object) -> bool:
    return value in (None, "", [], {})
