"""The three trainable networks in PyTorch, on the same named weights, with its fused layers where it has them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers.models.t5.modeling_t5 import T5Attention

from paranet_jax.models.architectures import Network

_MASKED = -1e30


class Peer(torch.nn.Module):
    def __init__(self, network: Network, weights: dict[str, np.ndarray], dropout: float) -> None:
        super().__init__()
        self.sizes, self.rate = network.sizes, dropout
        self.named = {name: torch.nn.Parameter(torch.tensor(array)) for name, array in weights.items()}
        self.held = torch.nn.ParameterList(self.named.values())

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.named[f"{name}.weight"], self.named.get(f"{name}.bias"))

    def drop(self, x: Tensor) -> Tensor:
        return functional.dropout(x, self.rate, self.training)


class Recurrent(Peer):
    def embed(self, tokens: Tensor) -> Tensor:
        scale = self.sizes["embedding"] ** 0.5 if self.sizes["tied_head"] else 1
        return self.drop(functional.embedding(tokens, self.named["embedding.weight"]) * scale)

    def logits(self, states: Tensor) -> Tensor:
        return self.linear("embedding" if self.sizes["tied_head"] else "head", states)

    @staticmethod
    def attend(scores: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        return torch.bmm(scores.masked_fill(~mask, _MASKED).softmax(-1)[:, None], states)[:, 0]


class GRU(Recurrent):
    """`nn.GRU` is another network: its reset gate acts after the product."""

    def update(self, name: str, state: Tensor, inputs: Tensor) -> Tensor:
        gates, proposal = inputs.split(2 * state.shape[-1], -1)
        reset, renew = torch.sigmoid(gates + self.linear(f"{name}.gates", state)).chunk(2, -1)
        return state + renew * (torch.tanh(proposal + self.linear(f"{name}.proposal", reset * state)) - state)

    def forward(self, sources: Tensor, mask: Tensor, inputs: Tensor) -> Tensor:
        x, halves, size = self.embed(sources), [], self.sizes["hidden"]
        for name, order in (("forward", 1), ("backward", -1)):
            state, seen = x.new_zeros(len(x), size), []
            for fed, present in list(zip(self.linear(f"{name}.input", x).unbind(1), mask.T, strict=True))[::order]:
                seen.append(state := self.update(name, state, fed) * present[:, None])
            halves.append(torch.stack(seen[::order], 1))
        states = self.drop(torch.cat(halves, -1))
        keys, state = self.linear("attention.key", states), torch.tanh(self.linear("bridge", states[:, 0, size:]))
        y, outputs, states = self.embed(inputs), [], states.to(keys.dtype)
        for fed in self.linear("decoder.input", y).unbind(1):
            scores = self.linear("attention.score", torch.tanh(keys + self.linear("attention.query", state)[:, None]))
            context = self.attend(scores[..., 0], states, mask)
            state = self.update("decoder", state, fed + self.linear("decoder.context", context))
            outputs.append(torch.cat([state, context], -1))
        read = self.linear("readout", torch.cat([torch.stack(outputs, 1), y], -1))
        return self.logits(self.drop(torch.maximum(*read.chunk(2, -1))))


class LSTM(Recurrent):
    def __init__(self, network: Network, weights: dict[str, np.ndarray], dropout: float) -> None:
        super().__init__(network, {k: v for k, v in weights.items() if not k.startswith("encoder.")}, dropout)
        size, layers = self.sizes["hidden"], self.sizes["layers"]
        self.encoder = torch.nn.LSTM(self.sizes["embedding"], size, layers, batch_first=True, dropout=dropout)
        given = {}
        for i in range(layers):
            given[f"weight_ih_l{i}"], given[f"bias_ih_l{i}"] = (
                weights[f"encoder.{i}.input.{k}"] for k in ("weight", "bias")
            )
            given[f"weight_hh_l{i}"] = weights[f"encoder.{i}.hidden.weight"]
            given[f"bias_hh_l{i}"] = np.repeat(np.array([0, 1, 0, 0], np.float32), size)
        self.encoder.load_state_dict({name: torch.tensor(array) for name, array in given.items()})

    def forward(self, sources: Tensor, mask: Tensor, inputs: Tensor) -> Tensor:
        states, layers = self.encoder(self.embed(sources))[0], self.sizes["layers"]
        keys, last = self.linear("attention.key", states), states[torch.arange(len(states)), mask.sum(-1) - 1]
        contents = list(self.linear("bridge", last).chunk(layers, -1))
        outputs, seen = [torch.tanh(content) for content in contents], []
        below = keys.new_zeros(len(keys), len(self.named["attention.output.weight"]))
        for fed in self.linear("decoder.input", self.embed(inputs)).unbind(1):
            for i in range(layers):
                gates = self.linear(f"decoder.{i}", torch.cat([self.drop(below) if i else below, outputs[i]], -1))
                admit, forget, proposal, emit = (gates if i else gates + fed).chunk(4, -1)
                contents[i] = torch.sigmoid(forget + 1) * contents[i] + torch.sigmoid(admit) * torch.tanh(proposal)
                below = outputs[i] = torch.sigmoid(emit) * torch.tanh(contents[i])
            context = self.attend(torch.bmm(keys, below[..., None])[..., 0], states, mask)
            seen.append(
                below := self.drop(torch.tanh(self.linear("attention.output", torch.cat([context, below], -1))))
            )
        return self.logits(torch.stack(seen, 1))


class Transformer(Peer):
    """`transformers`' T5 has dropout in more places, which would slow it."""

    def norm(self, name: str, x: Tensor) -> Tensor:
        return functional.rms_norm(x, x.shape[-1:], self.named[f"{name}.weight"], 1e-6)

    def attention(self, name: str, x: Tensor, bias: Tensor, source: Tensor | None = None) -> Tensor:
        layer = f"{name}.{'SelfAttention' if source is None else 'EncDecAttention'}"
        y = self.norm(f"{name}.layer_norm", x)
        operands = [y, *[y if source is None else source] * 2]
        q, k, v = (
            self.linear(f"{layer}.{kind}", operand).unflatten(-1, (self.sizes["heads"], -1)).transpose(1, 2)
            for kind, operand in zip("qkv", operands, strict=True)
        )
        mixed = functional.scaled_dot_product_attention(q, k, v, bias, scale=1.0)
        return x + self.drop(self.linear(f"{layer}.o", mixed.transpose(1, 2).flatten(2)))

    def stack(self, name: str, tokens: Tensor, padding: Tensor, source: Tensor | None) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        offsets = positions - positions[:, None]
        table = self.named[f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        bias = table[T5Attention._relative_position_bucket(offsets, source is None)].permute(2, 0, 1)[None]
        bias = bias + padding if source is None else bias.masked_fill(offsets > 0, _MASKED)
        x = self.drop(functional.embedding(tokens, self.named["shared.weight"]))
        for i in range(self.sizes[f"{name}_layers"]):
            x = self.attention(f"{name}.block.{i}.layer.0", x, bias)
            if source is not None:
                x = self.attention(f"{name}.block.{i}.layer.1", x, padding, source)
            layer = f"{name}.block.{i}.layer.{1 if source is None else 2}"
            hidden = self.linear(f"{layer}.DenseReluDense.wi", self.norm(f"{layer}.layer_norm", x)).relu()
            x = x + self.drop(self.linear(f"{layer}.DenseReluDense.wo", hidden))
        return self.norm(f"{name}.final_layer_norm", x)

    def forward(self, sources: Tensor, mask: Tensor, inputs: Tensor) -> Tensor:
        padding = (~mask * _MASKED)[:, None, None]
        states = self.stack("decoder", inputs, padding, self.stack("encoder", sources, padding, None))
        return self.linear("shared", states * self.sizes["width"] ** -0.5)


def stepper(network: Network, settings: Any, batch: Any, mode: str) -> tuple[float, Callable[[], float]]:
    """The first loss without dropout, and a function that takes a step. `mode` is a type, with `+compile` or not."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    kind = {"gru": GRU, "lstm": LSTM, "transformer": Transformer}[network.architecture]
    model, rule = kind(network, network.initial_weights(0), settings.model.dropout).to(device), settings.optimiser
    optimiser = {
        "adam": lambda weights: torch.optim.Adam(weights, 1e-4, (0.9, 0.98), fused=True),
        "adadelta": lambda weights: torch.optim.Adadelta(weights, 1e-4, 0.95, foreach=True),
        "sgd": lambda weights: torch.optim.SGD(weights, 1e-4, fused=True),
    }[rule.name](model.parameters())
    sources, targets = (torch.tensor(side[0], device=device).long() for side in batch[:2])
    inputs = functional.pad(targets[:, :-1].clamp(min=0), (1, 0))

    def loss(smoothing: float) -> Tensor:
        with torch.autocast(device, torch.bfloat16, mode.startswith("bfloat16")):
            logits = model(sources.clamp(min=0), sources >= 0, inputs)
            return functional.cross_entropy(
                logits.flatten(0, 1), targets.flatten(), ignore_index=-1, label_smoothing=smoothing
            )

    model.eval()
    first = loss(0.0).item()
    model.train()
    training_loss = torch.compile(loss) if mode.endswith("+compile") else loss

    def step() -> float:
        optimiser.zero_grad()
        (value := training_loss(rule.label_smoothing)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), rule.clip, foreach=True)
        optimiser.step()
        return value.item()

    return first, step
