"""Loss and sacreBLEU on the held-out corpora."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import jax
import numpy as np

from paranet_jax.checkpoints.description import Description
from paranet_jax.checkpoints.loading import Checkpoint
from paranet_jax.models.protocol import Model
from paranet_jax.runtime.devices import choose_dtype, kind_of, make_mesh
from paranet_jax.runtime.hosts import gather
from paranet_jax.runtime.windows import evenly_spaced
from paranet_jax.text.languages import Direction
from paranet_jax.text.metrics import corpus_bleu
from paranet_jax.training.batches import Batches
from paranet_jax.training.preparation import PreparedCorpus
from paranet_jax.training.settings import Validation
from paranet_jax.training.step import Stepper, Weights
from paranet_jax.translation.engine import Engine
from paranet_jax.translation.translator import Translator


def mean_loss(stepper: Stepper, weights: Weights, batches: Batches) -> float:
    loss, tokens = np.array([jax.device_get(stepper.measure(weights, batch)) for batch in batches.once()], float).sum(0)
    return float(loss / tokens)


class Bleu:
    """Decodes as `Translator` does. The hosts divide the sentences."""

    def __init__(
        self,
        settings: Validation,
        entries: Sequence[PreparedCorpus],
        model: Description,
        build: Callable[[Any, str], Model],
    ) -> None:
        """`build` makes the model from the trained weights and a type."""
        self._beam, self._model, self._build = settings.beam, model, build
        pairs: dict[Direction, list[Sequence[str]]] = defaultdict(list)
        for entry in entries if settings.sentences else ():
            for direction in entry.directions:
                order = 1 if direction == entry.corpus.languages else -1
                pairs[direction] += (pair[1:][::order] for pair in entry.pairs())
        self._pairs = {direction: evenly_spaced(texts, settings.sentences) for direction, texts in pairs.items()}

    def scores(self, weights: dict[str, np.ndarray]) -> dict[str, float]:
        """The mean over the directions, and each one's score if there are several."""
        if not self._pairs:
            return {}
        model, dtype = (
            self._model,
            "float32" if kind_of(mesh := make_mesh()).platform == "cpu" else choose_dtype("auto", mesh),
        )
        network = self._build(jax.device_put(weights), dtype)
        checkpoint = Checkpoint("", network, model.tokenizer, model.network.sizes["vocab"], [""], model.prompts)
        engine = Engine.place(checkpoint, dtype, None, None)
        scores = {f"validation_bleu_{a}:{b}": self._score(Translator(engine, a, b)) for a, b in self._pairs}
        return {"validation_bleu": fmean(scores.values())} | (scores if len(scores) > 1 else {})

    def _score(self, translator: Translator) -> float:
        pairs = self._pairs[translator.source, translator.target][jax.process_index() :: jax.process_count()]
        results = translator.translate([source for source, _ in pairs], beam=self._beam, progress=False)
        judged = [(found[0].text if found else "", target) for found, (_, target) in zip(results, pairs, strict=True)]
        outputs, references = zip(*(pair for share in gather(judged) for pair in share), strict=True)
        return corpus_bleu(translator.target).corpus_score(outputs, [references]).score
