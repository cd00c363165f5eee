"""One record for each input."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from paranet_jax.pivoting.paraphrases import Paraphrases
    from paranet_jax.translation.results import Results, Translation

Record = dict[str, Any]


def paraphrase_record(result: "Paraphrases", show_pivots: bool) -> Record:
    paraphrases = [{"text": one.text, "score": round(one.score, 4)} for one in result]
    record: Record = {"source": result.source, "paraphrases": paraphrases, "warnings": result.warnings}
    if show_pivots:
        record["pivots"] = [asdict(pivot) | {"weight": round(pivot.weight, 6)} for pivot in result.pivots]
    return record


def translation_record(result: "Results[Translation]") -> Record:
    translations = [asdict(one) | {"log_prob": round(one.log_prob, 4)} for one in result]
    return {"source": result.source, "translations": translations, "warnings": result.warnings}
