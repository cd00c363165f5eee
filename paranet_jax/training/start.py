"""What a run starts from: a new network, or a checkpoint to fine-tune or to adapt."""

import dataclasses

import numpy as np

from paranet_jax.checkpoints.description import Description, read_tokenizer
from paranet_jax.checkpoints.files import ModelFiles
from paranet_jax.checkpoints.loading import describe
from paranet_jax.checkpoints.tensors import TensorReader
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.errors import ParaNetError
from paranet_jax.models.architectures import Network
from paranet_jax.text.languages import language_name, listed
from paranet_jax.tokenization.prompts import Prompts, TargetTokens, rewriting_prompt
from paranet_jax.tokenization.tokenizers import MarianTokenizer, Tokenizer
from paranet_jax.training.settings import ModelSettings, Settings
from paranet_jax.training.vocabulary import tag_prompt


def given_tokenizer(settings: Settings) -> Tokenizer | None:
    if settings.model.init and settings.vocabulary.model:
        raise ParaNetError("model.init brings its own vocabulary; leave out vocabulary.model")
    base = describe(ModelFiles(settings.model.init)) if settings.model.init else None
    if settings.adapter.rank and (not base or base.network.architecture not in ("transformer", "marian")):
        raise ParaNetError("An adapter needs a base model; set model.init to a T5, a Marian or a trained Transformer")
    if base:
        return base.tokenizer
    tokenizer = read_tokenizer(ModelFiles(settings.vocabulary.model)) if settings.vocabulary.model else None
    if isinstance(tokenizer, MarianTokenizer):
        raise ParaNetError("Marian's vocabulary serves only its own model; give it as model.init")
    return tokenizer


def describe_model(settings: Settings, tokenizer: Tokenizer) -> Description:
    directions = settings.data.trained_directions()
    base = describe(ModelFiles(settings.model.init)) if settings.model.init else None
    network = base.network if base else new_network(settings.model, tokenizer.size)
    if base and isinstance(base.prompts, TargetTokens):
        # It may be taught another pair of languages, so long as its prompts tell the targets apart.
        prompts = {(a, b): base.prompts.for_target(settings.model.init, b) for a, b in directions}
        if len(set(prompts.values())) < len({target for _, target in directions}):
            raise ParaNetError(f"{settings.model.init} has no target tokens, so it writes one language; train only one")
        trained = {**base.prompts.trained, **prompts}
        return Description(network, tokenizer, dataclasses.replace(base.prompts, trained=trained))
    if base and base.prompts.general:
        names = {code: language_name(code) for direction in directions for code in direction}
        prompts = {(a, b): DEFAULT_PROMPT.format(source=names[a], target=names[b]) for a, b in directions}
        prompts |= {way: prompt for way in directions if settings.adapter.rank and (prompt := rewriting_prompt(*way))}
        return Description(network, tokenizer, Prompts({**base.prompts.trained, **prompts}))
    known = [direction for direction, prompt in base.prompts.trained.items() if prompt] if base else []
    tagged, tags = known or len(directions) > 1, set(tokenizer.tags)
    prompts = {direction: tag_prompt(*direction) if tagged else "" for direction in (*known, *directions)}
    if untagged := [key for key, prompt in prompts.items() if not set(tokenizer.encode(prompt)[:-1]) <= tags]:
        raise ParaNetError(
            f"The vocabulary of {settings.model.init or settings.vocabulary.model} has no tags for "
            f"{listed(untagged)}; use the language codes that it was learned with, or learn a new one"
        )
    return Description(network, tokenizer, Prompts(prompts, general=False))


def new_network(model: ModelSettings, vocab: int) -> Network:
    shared = {"vocab": vocab, "tied_head": model.tied_head}
    if model.architecture == "gru" and model.layers != 1:
        raise ParaNetError(f"The GRU has one layer; set model.layers to 1, not {model.layers}")
    if model.architecture != "transformer":
        sizes = {"embedding": model.embedding, "hidden": model.hidden, "layers": model.layers}
        return Network(model.architecture, shared | sizes)
    if model.embedding % model.heads:
        raise ParaNetError(f"model.heads ({model.heads}) must divide model.embedding ({model.embedding})")
    sizes = {
        "width": model.embedding,
        "heads": model.heads,
        "head_dim": model.embedding // model.heads,
        "feed_forward": model.hidden,
        "encoder_layers": model.layers,
        "decoder_layers": model.layers,
        "scale_outputs": model.tied_head,
    }
    return Network(model.architecture, shared | sizes)


def first_weights(settings: Settings, network: Network) -> dict[str, np.ndarray]:
    if not settings.model.init:
        return network.initial_weights(settings.seed)
    tensors = TensorReader(files := ModelFiles(settings.model.init))
    weights = {name: np.asarray(tensors(name, *shape), np.float32) for name, shape in network.shapes().items()}
    tensors.require_used(describe(files).spare_tensors)
    return weights
