"""Marian checkpoints in the Hugging Face layout."""

from typing import Any

from paranet_jax.checkpoints.description import Description, read_marian_tokenizer, require_activation
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.errors import ParaNetError
from paranet_jax.models.architectures import Network
from paranet_jax.storage import read_json
from paranet_jax.tokenization.prompts import TargetTokens, target_languages

_SHARED, _HEAD = "model.shared.weight", "lm_head.weight"
_ENCODER, _DECODER = "model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight"
_POSITIONS = ("model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight")
# Copies of the embedding, and the positions, which are computed.
_SPARE_TENSORS = frozenset({_SHARED, _HEAD, _ENCODER, _DECODER, *_POSITIONS})
_SIZES = {
    "source_vocab": "vocab_size",
    "width": "d_model",
    "encoder_heads": "encoder_attention_heads",
    "decoder_heads": "decoder_attention_heads",
    "encoder_feed_forward": "encoder_ffn_dim",
    "decoder_feed_forward": "decoder_ffn_dim",
    "encoder_layers": "encoder_layers",
    "decoder_layers": "decoder_layers",
    "positions": "max_position_embeddings",
}


def describe_marian(files: ModelFiles, settings: dict[str, Any]) -> Description:
    for key in _SIZES.values():
        if type(settings.get(key)) is not int or settings[key] < 1:
            raise ParaNetError(f"config.json of {files.name} gives no size for {key}; restore the file")
    sizes = {name: settings[key] for name, key in _SIZES.items()}
    tokenizer = read_marian_tokenizer(files)
    special = {
        "pad_token_id": tokenizer.start,
        "decoder_start_token_id": tokenizer.start,
        "eos_token_id": tokenizer.end,
    }
    for key, token in special.items():
        if settings.get(key, token) != token:
            raise ParaNetError(
                f"{files.name}: {key} is {settings[key]} in config.json but {token} in the vocabulary; "
                "use the tokenizer that was saved with these weights"
            )
    activation = settings.get("activation_function", "gelu")
    activation = require_activation(files, "silu" if activation == "swish" else activation)
    shared = settings.get("share_encoder_decoder_embeddings", True)
    tensors = TensorReader(files)
    sizes |= _tables(tensors, shared, settings.get("tie_word_embeddings", True)) | {
        "vocab": (not shared and settings.get("decoder_vocab_size")) or sizes["source_vocab"],
        "pad": tokenizer.start,
        "activation": activation,
        "scale_embedding": settings.get("scale_embedding", False),
        "logit_bias": "final_logits_bias" in tensors,
    }
    if _POSITIONS[0] in tensors:
        sizes["position_type"] = tensors(_POSITIONS[0], sizes["positions"], sizes["width"]).dtype.name
    return Description(Network("marian", sizes), tokenizer, marian_prompts(files), _SPARE_TENSORS)


def marian_prompts(files: ModelFiles) -> TargetTokens:
    declared = read_json(files.find("tokenizer_config.json"))
    source, target = (str(declared.get(key) or "") for key in ("source_lang", "target_lang"))
    return TargetTokens(targets=target_languages(read_json(files.find("vocab.json"))), declared=(source, target))


def _tables(tensors: TensorReader, shared: bool, tied: bool) -> dict[str, str]:
    """A file may hold tied tensors under any of their names."""

    def stored(*names: str) -> str:
        return next((name for name in names if name in tensors), names[0])

    if shared and tied:
        source = target = stored(_SHARED, _ENCODER, _DECODER, _HEAD)
    elif shared:
        source, target = stored(_ENCODER, _SHARED), stored(_DECODER, _SHARED)
    else:
        source, target = _ENCODER, stored(_DECODER, _HEAD) if tied else _DECODER
    return {"source_table": source, "target_table": target, "head_table": target if tied else _HEAD}
