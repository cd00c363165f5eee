"""Record what `transformers` computes, so that the parity tests need no PyTorch."""

import json
import tempfile
from pathlib import Path

import torch
import transformers

from tests import tiny
from tests.reference import ATTENDED, CASES, PATH, PROBED_IDS, sentences


def forced(network, source, target):
    """Logits [target token, vocabulary], and the target's log-probability."""
    output = network(input_ids=torch.tensor([source]), labels=torch.tensor([target]))
    return output.logits[0], -output.loss.item() * len(target)


def record_pretrained(model, source, target, prompt):
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.T5ForConditionalGeneration.from_pretrained(model, dtype=torch.float32)
    prompts = [prompt + text for text in sentences(source)]
    pairs = []
    for text, translation in list(zip(prompts, sentences(target), strict=True))[:3]:
        ids = tokenizer([text, translation]).input_ids
        logits, log_prob = forced(network, *ids)
        probed = torch.cat([logits[:, PROBED_IDS], logits.max(dim=1, keepdim=True).values], dim=1)
        pairs.append({"ids": ids, "logits": probed.double().round(decimals=5).tolist(), "log_prob": log_prob})
    beams = []
    for first in range(0, len(prompts), 10):
        batch = tokenizer(prompts[first : first + 10], return_tensors="pt", padding=True)
        beams += tokenizer.batch_decode(
            network.generate(**batch, num_beams=4, max_new_tokens=96), skip_special_tokens=True
        )
    return {"pairs": pairs, "beams": beams}


def record_tiny(kind):
    """Long enough to reach the last bucket of relative positions."""
    with tempfile.TemporaryDirectory() as folder:
        tiny.write_checkpoint(Path(folder), 0, **tiny.KINDS[kind])
        network = transformers.T5ForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
        return forced(network, *tiny.long_pair())[0][::10, :4].double().round(decimals=5).tolist()


def record_attention():
    """The mean over the heads of the lowest third of six decoder layers, as [target token, source token]."""
    with tempfile.TemporaryDirectory() as folder:
        tiny.write_checkpoint(Path(folder), 0, num_decoder_layers=6)
        network = transformers.T5ForConditionalGeneration.from_pretrained(folder, attn_implementation="eager")
        source, target = (torch.tensor([tiny.ids(text)]) for text in ATTENDED)
        layers = network(input_ids=source, labels=target, output_attentions=True).cross_attentions
        return torch.cat(layers[:2]).mean(dim=(0, 1)).double().round(decimals=5).tolist()


if __name__ == "__main__":
    with torch.inference_mode():
        recorded = {"transformers": transformers.__version__, "attention": record_attention()}
        recorded |= {kind: record_tiny(kind) for kind in tiny.KINDS}
        recorded |= {case[0]: record_pretrained(*case) for case in CASES}
    PATH.write_text(json.dumps(recorded, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")
