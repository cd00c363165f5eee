"""The script that this project replaces: `python round_trip.py OUTBOUND INBOUND TEXT` goes to German and back."""

import sys

from transformers import AutoTokenizer, T5ForConditionalGeneration


def translate(model: str, prompt: str) -> str:
    tokenizer, network = AutoTokenizer.from_pretrained(model), T5ForConditionalGeneration.from_pretrained(model)
    tokens = network.generate(**tokenizer(prompt, return_tensors="pt"), num_beams=4, max_new_tokens=100)
    return tokenizer.decode(tokens[0], skip_special_tokens=True)


if __name__ == "__main__":
    outbound, inbound, text = sys.argv[1:]
    pivot = translate(outbound, f"translate English to German: {text}")
    print(translate(inbound, f"translate German to English: {pivot}"))
