"""Has `transformers` save tiny Marian models with random weights, and records what it computes with them.

Run `python -m tests.record_marian` with the `benchmark` extra installed.
"""

import io
import json
import random
import shutil

import sentencepiece
import torch
from transformers import MarianConfig, MarianMTModel, MarianTokenizer

from tests.marian import BEAM, FOLDER, MAX_LENGTH, MODELS, PROBED, pairs
from tests.reference import sentences

SIZES = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 24, "decoder_ffn_dim": 24}
SIZES |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "scale_embedding": True}
CONFIGS = {
    "classic": {"activation_function": "swish", "max_position_embeddings": 128},
    "big": {"activation_function": "relu"},
    "separate": {
        "max_position_embeddings": 160,
        "share_encoder_decoder_embeddings": False,
        "decoder_attention_heads": 4,
        "decoder_ffn_dim": 20,
    },
}


def learn_pieces(path, language, size):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(language)),
        model_writer=written,
        vocab_size=size,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    path.write_bytes(written.getvalue())
    return sentencepiece.SentencePieceProcessor(model_proto=written.getvalue()).id_to_piece(list(range(3, size)))


def write_ids(path, pieces, end_first):
    """As in the published models, they are not SentencePiece's, and a piece is missing."""
    pieces = sorted(set(pieces) - {"x"})
    random.Random(len(pieces)).shuffle(pieces)
    place = 0 if end_first else len(pieces) // 2
    ids = {piece: i for i, piece in enumerate([*pieces[:place], "</s>", "<unk>", *pieces[place:], "<pad>"])}
    path.write_text(json.dumps(ids))
    return ids


def save(name, folder):
    source, target, token = MODELS[name]
    separate = name == "separate"
    read = learn_pieces(folder / "source.spm", source, 130) + [">>fra<<", ">>deu<<"] * bool(token)
    written = learn_pieces(folder / "target.spm", target, 150 if separate else 120)
    source_ids = ids = write_ids(folder / "vocab.json", read if separate else read + written, name == "classic")
    if separate:
        ids = write_ids(folder / "target_vocab.json", written, False)
    declared = {"source_lang": source, "target_lang": "ine" if token else target, "separate_vocabs": separate}
    (folder / "tokenizer_config.json").write_text(json.dumps(declared))

    special = {"pad_token_id": ids["<pad>"], "decoder_start_token_id": ids["<pad>"], "eos_token_id": ids["</s>"]}
    sizes = SIZES | CONFIGS[name] | {"vocab_size": max(len(source_ids), len(ids)), "decoder_vocab_size": len(ids)}
    model = MarianMTModel(MarianConfig(**sizes, **special, forced_eos_token_id=None))
    torch.manual_seed(0)
    with torch.no_grad():
        for key, tensor in model.named_parameters():
            if "positions" not in key:
                tensor.normal_("norm.weight" in key, 0.1 if tensor.ndim == 1 else 0.4)
        model.final_logits_bias.normal_(0, 0.5)
        model.final_logits_bias[0, [ids["</s>"], ids["<pad>"]]] += 4.5  # Outputs end, and <pad> matters.
    (model if name == "classic" else model.half()).save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    if name != "big":
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin", _use_new_zipfile_serialization=separate)


@torch.no_grad()
def record(model_name, token, texts, probed, max_length):
    """For (source, target) texts. `probed` are the ids whose logits are kept."""
    tokenizer = MarianTokenizer.from_pretrained(model_name)
    model = MarianMTModel.from_pretrained(model_name, dtype=torch.float32).eval()
    pad, end, records = model.config.pad_token_id, model.config.eos_token_id, []
    for source, target in texts:
        ids = tokenizer(token + source, text_target=target, return_tensors="pt")
        if tokenizer.separate_vocabs:
            ids["labels"][0, -1] = end  # transformers closes a target with the source's end token.
        logits = model(**ids).logits[0]
        log_probs = logits.index_fill(1, torch.tensor([pad]), -torch.inf).log_softmax(-1)
        beams = model.generate(
            ids["input_ids"],
            num_beams=BEAM,
            num_return_sequences=BEAM,
            max_length=max_length + 1,
            bad_words_ids=[[pad]],
            renormalize_logits=True,
            forced_eos_token_id=None,
        )
        outputs = [[token_id for token_id in beam[1:] if token_id not in (pad, end)] for beam in beams.tolist()]
        unknown = (tokenizer.target_encoder if tokenizer.separate_vocabs else tokenizer.encoder)["<unk>"]
        pieces = [[tokenizer.decoder[token_id] for token_id in output if token_id != unknown] for output in outputs]
        records.append(
            {
                "ids": [ids["input_ids"][0].tolist(), ids["labels"][0].tolist()],
                "logits": logits[::4, probed].double().round(decimals=6).tolist(),
                "log_prob": log_probs.gather(1, ids["labels"].T).sum().item(),
                "beams": list(map(tokenizer.convert_tokens_to_string, pieces)),
            }
        )
    return records


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    for name, (_, _, token) in MODELS.items():
        (folder := FOLDER / name).mkdir(parents=True)
        save(name, folder)
        (FOLDER / f"{name}.json").write_text(json.dumps(record(folder, token, pairs(name), PROBED, MAX_LENGTH)) + "\n")
