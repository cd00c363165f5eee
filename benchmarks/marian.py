"""Marian at OPUS-MT's size beside CTranslate2, with random weights and fixed lengths. It needs no network."""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.comparisons import compare
from benchmarks.jobs import Job
from benchmarks.workers import Worker
from benchmarks.workloads import FIXED_LENGTH, STORE, WORDS, Workload

_FOLDER = STORE / "random-opus-mt"
_VOCAB = 59_514
"""That of opus-mt-en-fr."""


def _write_random_model(folder: Path) -> None:
    """It ends every output as soon as it may, and its pieces are whole words."""
    import torch
    from sentencepiece import sentencepiece_model_pb2
    from transformers import MarianConfig, MarianMTModel

    pad = _VOCAB - 1
    shapes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = MarianConfig(
        **{f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in shapes.items()},
        **{"vocab_size": _VOCAB, "pad_token_id": pad, "decoder_start_token_id": pad, "max_position_embeddings": 512},
        **{"d_model": 512, "activation_function": "swish", "scale_embedding": True},
    )
    torch.manual_seed(0)
    model = MarianMTModel(config)
    model.final_logits_bias[0, :2] = torch.tensor([15, -15])  # The end token, and the unknown one.
    model.save_pretrained(folder)

    pieces = [f"▁{word}" for word in WORDS] + [f"▁v{number}" for number in range(_VOCAB - 3 - len(WORDS))]
    vocabulary = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    vocabulary.pieces.add(piece="<unk>", type=vocabulary.SentencePiece.UNKNOWN)
    for piece in pieces:
        vocabulary.pieces.add(piece=piece, score=-1)
    for side in ("source", "target"):
        (folder / f"{side}.spm").write_bytes(vocabulary.SerializeToString())
    ids = {piece: number for number, piece in enumerate(["</s>", "<unk>", *pieces, "<pad>"])}
    (folder / "vocab.json").write_text(json.dumps(ids))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "MarianTokenizer"}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True, help="the table goes into OUTPUT.md")
    parser.add_argument("--systems", nargs="+", default=["paranet:int8", "ctranslate2:int8"], metavar="KIND:DTYPE")
    parser.add_argument("--sentences", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if not (_FOLDER / "tokenizer_config.json").exists():
        with Worker() as worker:
            worker.call(_write_random_model, _FOLDER)
    rows = []
    for job in (Job(kind, str(_FOLDER), "en", "fr", "", 0, FIXED_LENGTH) for kind in ("translate", "force")):
        for row in compare(job, Workload(None).pairs(job, options.sentences), options.systems, options.rounds):
            if "bleu" in row and not np.isclose(row.pop("tokens_per_second") / row["sentences_per_second"], job.length):
                raise SystemExit(f"The outputs of {row['system']} do not have {job.length} tokens")
            rows.append({"job": job.kind} | {key: value for key, value in row.items() if key != "bleu"})
    print(report.table(rows))
    report.write_tables(options.output.with_suffix(".md"), {"marian": rows})


if __name__ == "__main__":
    main()
