"""An entailment model's opinion of whether two texts mean the same."""

from collections.abc import Iterable, Sequence

from paranet_jax.errors import ParaNetError, first_line
from paranet_jax.runtime.windows import progress_bar
from paranet_jax.text.words import Pair

_BATCH = 16


class Judge:
    """A pair is faithful if entailment is the model's top label in both directions."""

    def __init__(self, model: str, dtype: str) -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise ParaNetError(
                'The judge needs the extra "paranet-jax[judge]"; install it, or add --no-judge'
            ) from error
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model, trust_remote_code=False)
            network = transformers.AutoModelForSequenceClassification.from_pretrained(
                model, dtype=getattr(torch, dtype), use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ParaNetError(f"Cannot load the judge {model} ({first_line(error)}); check its name") from error
        self._network = network.requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
        labels = {label.lower(): number for number, label in network.config.id2label.items()}
        if "entailment" not in labels:
            raise ParaNetError(f"{model} has no label named entailment; choose a model trained on MNLI")
        self._entailment = labels["entailment"]
        self._limit = min(self._tokenizer.model_max_length, network.config.max_position_embeddings)
        self._entails: dict[Pair, bool] = {}

    def faithful(self, pairs: Sequence[Pair]) -> list[bool]:
        self._ask(pairs)
        self._ask((b, a) for a, b in pairs if self._entails[a, b])
        return [self._entails[a, b] and self._entails[b, a] for a, b in pairs]

    def _ask(self, pairs: Iterable[Pair]) -> None:
        # BART's classifier reads the last end token, so a literal "</s>" must stay text.
        encoded = {pair: self._tokenizer(*pair, split_special_tokens=True) for pair in set(pairs) - set(self._entails)}
        new = sorted(encoded, key=lambda pair: (-len(encoded[pair].input_ids), pair))
        if new and len(encoded[new[0]].input_ids) > self._limit:
            raise ParaNetError(f"{new[0][0]!r:.60} is too long for the judge; split it into sentences")
        with progress_bar(len(new), "judgement", True) as bar:
            for first in range(0, len(new), _BATCH):
                batch = new[first : first + _BATCH]
                inputs = self._tokenizer.pad([encoded[pair] for pair in batch], return_tensors="pt")
                labels = self._network(**inputs.to(self._network.device)).logits.argmax(-1)
                self._entails.update(zip(batch, (labels == self._entailment).tolist(), strict=True))
                bar.update(len(batch))
