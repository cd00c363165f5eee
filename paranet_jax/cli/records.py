"""One record for each input, and the ways to print it."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from paranet_jax.text.wording import has_words

if TYPE_CHECKING:
    from paranet_jax.pivoting.paraphrases import Paraphrases
    from paranet_jax.translation.results import Results, Translation

Record = dict[str, Any]

# Valid inside a JSON string, but many readers of JSON Lines would end the line there.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def paraphrase_record(result: "Paraphrases", show_pivots: bool) -> Record:
    paraphrases = [{"text": one.text, "score": round(one.score, 4)} for one in result]
    record: Record = {"source": result.source, "paraphrases": paraphrases, "warnings": result.warnings}
    if show_pivots:
        record["pivots"] = [asdict(pivot) | {"weight": round(pivot.weight, 6)} for pivot in result.pivots]
    return record


def translation_record(result: "Results[Translation]") -> Record:
    translations = [asdict(one) | {"log_prob": round(one.log_prob, 4)} for one in result]
    return {"source": result.source, "translations": translations, "warnings": result.warnings}


def as_json(record: Record) -> str:
    return json.dumps(record, ensure_ascii=False).translate(_LINE_BREAKS)


def as_line(record: Record) -> str:
    return "\t".join(_texts(record))


def as_block(record: Record) -> str:
    pivots = [f"  [{one['language']} {one['weight']:.2f}] {one['text']}" for one in record.get("pivots", [])]
    return "\n".join(_texts(record) + pivots)


def _texts(record: Record) -> list[str]:
    if not has_words(record["source"]):
        return [record["source"]]
    return [one["text"] for one in record["paraphrases" if "paraphrases" in record else "translations"]]
