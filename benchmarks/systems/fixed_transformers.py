"""`transformers` on the same fixed work, with its own random weights."""

from functools import cached_property
from typing import Any

import torch
import transformers

from benchmarks.fixed_work import LENGTH, SHAPES, Work
from benchmarks.systems.torch_mixture import DEVICE, Sentence, beam_search

_BATCH = 16 if DEVICE == "cpu" else 512
_V3 = {"relative_attention": True, "share_att_key": True, "position_biased_input": False, "norm_rel_ebd": "layer_norm"}


class System:
    def __init__(self, size: str, dtype: str) -> None:
        torch.set_grad_enabled(False)
        transformers.logging.set_verbosity_error()
        self._size, self.dtype = size, dtype

    @cached_property
    def _t5(self) -> Any:
        return self._built(transformers.T5ForConditionalGeneration, transformers.T5Config(**SHAPES[self._size].t5))

    @cached_property
    def _critic(self) -> Any:
        config = transformers.DebertaV2Config(**SHAPES[self._size].critic, **_V3, pos_att_type=["p2c", "c2p"])
        config.pooler_hidden_size = config.hidden_size
        return self._built(transformers.DebertaV2ForSequenceClassification, config)

    def _built(self, kind: Any, config: Any) -> Any:
        with torch.device(DEVICE):
            return kind(config).to(getattr(torch, self.dtype)).eval()

    def load(self, work: Work) -> None:
        _ = (work.searches or work.matched) and self._t5, work.rated and self._critic

    def run(self, work: Work) -> tuple[list[Any], list[float]]:
        sources = work.sources(self._size)
        if work.pivots > 1:
            sentences = [Sentence(dict.fromkeys(map(tuple, row), 1 / work.pivots), LENGTH) for row in sources.tolist()]
            beam_search(self._t5, sentences, work.beams, (), SHAPES[self._size].t5["vocab_size"], LENGTH)
        else:
            beams = {"num_beams": work.beams, "num_return_sequences": work.beams}
            for batch in self._batches(sources[:, 0]):
                self._t5.generate(batch, min_new_tokens=LENGTH - 1, max_new_tokens=LENGTH, **beams).tolist()
        for batch in self._batches(work.rated_pairs(self._size)):
            self._critic(batch).logits.tolist()
        for batch in self._batches(work.matched_pairs(self._size)):
            states = self._t5.encoder(batch.flatten(0, 1)).last_hidden_state.unflatten(0, (-1, 2))
            (states[:, 0] @ states[:, 1].mT).amax(-1).mean(-1).tolist()
        return [], []

    @staticmethod
    def _batches(rows: Any) -> Any:
        return torch.tensor(rows, device=DEVICE).split(_BATCH) if len(rows) else ()
