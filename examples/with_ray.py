"""Paraphrase a table on a Ray cluster, and score each paraphrase against its source.

python with_ray.py texts.parquet results/ --workers 8 --gpus 1
"""

import argparse
from typing import Any

import numpy as np
import ray

from paranet_jax import ParaNet


class Paraphrase:
    """Each worker makes one, and so loads the models once."""

    def __init__(self, model: str, min_score: float) -> None:
        self.net, self.min_score = ParaNet.load(model), min_score

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        """A row for each paraphrase. A text that has none keeps one row, with an empty paraphrase."""
        results = self.net.paraphrase(batch["text"], min_score=self.min_score, progress=False)
        texts = [[found.text for found in result] or [""] for result in results]
        rows = np.repeat(np.arange(len(texts)), [len(found) for found in texts])
        return {name: column[rows] for name, column in batch.items()} | {
            "paraphrase": [text for found in texts for text in found]
        }


class Score:
    def __init__(self, model: str) -> None:
        self.net = ParaNet.load(model)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return batch | {"match": self.net.score(batch["text"], batch["paraphrase"], progress=False)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="Parquet, with a column named text")
    parser.add_argument("output", help="a folder")
    parser.add_argument("--model", default="default")
    parser.add_argument("--min-score", type=float, default=0.3)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--gpus", type=int, default=0, help="for each worker")
    options = parser.parse_args()

    pool = {"compute": ray.data.ActorPoolStrategy(size=options.workers), "num_gpus": options.gpus, "batch_size": 4096}
    texts = ray.data.read_parquet(options.input).repartition(4 * options.workers)
    # One stage ends before the next begins, so that they can have the same GPUs.
    paraphrases = texts.map_batches(
        Paraphrase, fn_constructor_args=(options.model, options.min_score), **pool
    ).materialize()
    paraphrases.map_batches(Score, fn_constructor_args=(options.model,), **pool).write_parquet(options.output)


if __name__ == "__main__":
    main()
