"""Imports a Hugging Face `config.json`. Keys and defaults are those of the transformers library."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from blueprinting import InputError, read_json, replace
from stages.model.axes import MAX_SIZE, Size, Sizes
from stages.model.config_keys import require_supported
from stages.model.ir import MAX_LAYERS, ModelIR
from stages.model.transformer import Architecture, build_transformer

Probability = Annotated[float, Meta(ge=0, le=0.99)]


class Config(msgspec.Struct):
    """The keys that decide a model's shapes and work, under Llama's names, with its defaults."""

    vocab_size: Size = 32000
    hidden_size: Size = 4096
    intermediate_size: Size | None = 11008
    num_hidden_layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)] = 32
    num_attention_heads: Size = 32
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    max_position_embeddings: Size = 2048
    hidden_act: str = "silu"
    rms_norm_eps: Annotated[float, Meta(ge=1e-12, le=1)] = 1e-6
    rope_theta: Annotated[float, Meta(ge=1, le=1e12)] = 10_000.0
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    attention_dropout: Probability = 0.0
    resid_pdrop: Probability = 0.0
    embd_pdrop: Probability = 0.0


_QWEN = {"vocab_size": 151936, "intermediate_size": 22016, "num_key_value_heads": 32}
DEFAULTS: dict[str, dict[str, Any]] = {
    "gpt2": {
        "vocab_size": 50257, "hidden_size": 768, "intermediate_size": None,
        "num_hidden_layers": 12, "num_attention_heads": 12, "max_position_embeddings": 1024,
        "hidden_act": "gelu_new", "rms_norm_eps": 1e-5, "tie_word_embeddings": True,
        "attention_dropout": 0.1, "resid_pdrop": 0.1, "embd_pdrop": 0.1,
    },
    "llama": {"attention_bias": False, "mlp_bias": False},
    "mistral": {"intermediate_size": 14336, "num_key_value_heads": 8},
    "qwen2": _QWEN,
    "qwen3": {**_QWEN, "head_dim": 128, "attention_bias": False},
    "gemma": {
        "vocab_size": 256000, "hidden_size": 3072, "intermediate_size": 24576,
        "num_hidden_layers": 28, "num_attention_heads": 16, "num_key_value_heads": 16,
        "head_dim": 256, "hidden_act": "gelu_pytorch_tanh", "tie_word_embeddings": True,
        "attention_bias": False,
    },
    "phi3": {
        "vocab_size": 32064, "hidden_size": 3072, "intermediate_size": 8192,
        "rms_norm_eps": 1e-5, "resid_pdrop": 0.0,
    },
}  # fmt: skip
LANGUAGE_MODELS = {
    "gpt2": "GPT2LMHeadModel", "llama": "LlamaForCausalLM", "mistral": "MistralForCausalLM",
    "qwen2": "Qwen2ForCausalLM", "qwen3": "Qwen3ForCausalLM", "gemma": "GemmaForCausalLM",
    "phi3": "Phi3ForCausalLM",
}  # fmt: skip
# A model type reads these only if it has a default for them, whatever its file says.
OPTIONAL = {"attention_bias", "mlp_bias", "resid_pdrop", "embd_pdrop"}
# GPT-2's spellings of the keys that it reads. Of two, the first that the file has counts.
GPT2_KEYS = {
    "vocab_size": ["vocab_size"],
    "hidden_size": ["hidden_size", "n_embd"],
    "intermediate_size": ["n_inner"],
    "num_hidden_layers": ["num_hidden_layers", "n_layer"],
    "num_attention_heads": ["num_attention_heads", "n_head"],
    "max_position_embeddings": ["max_position_embeddings", "n_positions"],
    "hidden_act": ["activation_function"],
    "rms_norm_eps": ["layer_norm_epsilon"],
    "tie_word_embeddings": ["tie_word_embeddings"],
    "attention_dropout": ["attn_pdrop"],
    "resid_pdrop": ["resid_pdrop"],
    "embd_pdrop": ["embd_pdrop"],
}
ACTIVATIONS: dict[str, Literal["gelu", "silu", "relu"]] = {
    "gelu": "gelu", "gelu_new": "gelu", "gelu_fast": "gelu", "gelu_pytorch_tanh": "gelu",
    "silu": "silu", "swish": "silu", "relu": "relu",
}  # fmt: skip


def read_config(
    path: str | PathLike[str], *, batch: int = 1, sequence: int | None = None, dropout: bool = False
) -> ModelIR:
    """Import a `config.json`, or raise `InputError`. The keywords are `import_config`'s."""
    data = read_json(path)
    with errors_naming(path):
        return import_config(data, batch=batch, sequence=sequence, dropout=dropout)


@contextmanager
def errors_naming(path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def recomputation_of(data: Mapping[str, Any]) -> Literal["full"] | None:
    """What a config asks of a training step: transformers checkpoints whole layers."""
    return "full" if _converted(data, "gradient_checkpointing", bool | None) else None


def import_config(
    data: object, *, batch: int = 1, sequence: int | None = None, dropout: bool = False
) -> ModelIR:
    """The forward step of the causal language model that a parsed `config.json` describes.

    `sequence` defaults to 512 tokens, or all that the model takes if that is fewer.
    `dropout` includes the config's dropout, as training does.
    """
    if not isinstance(data, dict) or "model_type" not in data:
        raise InputError("model_type: missing; give a Hugging Face config.json")
    kind = data["model_type"]
    if not isinstance(kind, str) or kind not in DEFAULTS:
        raise InputError(f"model_type: {kind!r} is not supported; use one of {', '.join(DEFAULTS)}")
    require_supported(data, LANGUAGE_MODELS[kind], _known_keys(kind))
    config = _settings(kind, data)
    _require_one_activation(config, data.get("hidden_activation"))
    if not dropout:
        config.attention_dropout = config.resid_pdrop = config.embd_pdrop = 0.0
    if sequence is None:
        sequence = min(512, config.max_position_embeddings)
    sizes = _sizes(kind, config, batch, sequence)
    return build_transformer(_architecture(kind, config), sizes, config.num_hidden_layers)


def _known_keys(kind: str) -> set[str]:
    """Llama's names are known for every type: where one is not read, transformers skips it too."""
    keys = {"model_type", "hidden_activation", *Config.__struct_fields__}
    return keys.union(*GPT2_KEYS.values()) if kind == "gpt2" else keys


def _require_one_activation(config: Config, other: object) -> None:
    # For Gemma, transformers 4 read this key where transformers 5 reads hidden_act.
    if other is not None and ACTIVATIONS.get(str(other)) != ACTIVATIONS[config.hidden_act]:
        raise InputError(
            f"hidden_activation: {other!r} disagrees with the model's {config.hidden_act!r}; "
            "remove the key, or make the two agree"
        )


def _settings(kind: str, data: dict[str, Any]) -> Config:
    if isinstance(rope := data.get("rope_parameters"), dict) and "rope_theta" in rope:
        data = {**data, "rope_theta": rope["rope_theta"]}
    fields = {field.name: field.type for field in msgspec.structs.fields(Config)}
    own = {key: [key] for key in fields if key not in OPTIONAL or key in DEFAULTS[kind]}
    config = Config(**DEFAULTS[kind])
    for field, spellings in (GPT2_KEYS if kind == "gpt2" else own).items():
        if key := next((key for key in spellings if key in data), None):
            wanted = Size if key == "intermediate_size" else fields[field]
            setattr(config, field, _converted(data, key, wanted))
            if field == "hidden_act" and config.hidden_act not in ACTIVATIONS:
                known = ", ".join(ACTIVATIONS)
                raise InputError(f"{key}: {data[key]!r} is not supported; use one of {known}")
    return config


def _converted(data: Mapping[str, Any], key: str, wanted: Any) -> Any:
    try:
        return msgspec.convert(data.get(key), wanted, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{key}: {error}; correct it or leave it out") from None


def _sizes(kind: str, config: Config, batch: int, sequence: int) -> Sizes:
    hidden, heads = config.hidden_size, config.num_attention_heads
    kv_heads, positions = config.num_key_value_heads or heads, config.max_position_embeddings
    if not (1 <= batch <= MAX_SIZE and 1 <= sequence <= MAX_SIZE):
        raise InputError(f"batch {batch} and sequence {sequence} must be from 1 to {MAX_SIZE}")
    if heads % kv_heads:
        raise InputError(f"num_key_value_heads: {kv_heads} must divide the {heads} attention heads")
    if config.head_dim is None and (hidden < heads or (kind == "gpt2" and hidden % heads)):
        raise InputError(f"the {heads} attention heads must divide the hidden size of {hidden}")
    if kind == "gpt2" and sequence > positions:
        raise InputError(f"n_positions: {positions} is too few for a sequence of {sequence}")
    return Sizes(
        batch=batch,
        sequence=sequence,
        hidden=hidden,
        kv_heads=kv_heads,
        group=heads // kv_heads,
        head_dim=config.head_dim or hidden // heads,
        ffn=config.intermediate_size or 4 * hidden,
        vocab=config.vocab_size,
        positions=positions,
    )


def _architecture(kind: str, config: Config) -> Architecture:
    gpt2 = kind == "gpt2"
    architecture = Architecture(
        epsilon=config.rms_norm_eps,
        activation=ACTIVATIONS[config.hidden_act],
        rotary_base=config.rope_theta,
        qkv_bias=config.attention_bias or gpt2 or kind == "qwen2",
        projection_bias=config.attention_bias or gpt2,
        mlp_bias=config.mlp_bias or gpt2,
        qk_norm=kind == "qwen3",
        scaled_embedding=kind == "gemma",
        tied=config.tie_word_embeddings,
        embedding_dropout=config.embd_pdrop,
        attention_dropout=config.attention_dropout,
        residual_dropout=config.resid_pdrop,
    )
    if gpt2:
        return replace(architecture, norm="layer_norm", gated=False, rotary_base=None)
    return architecture
