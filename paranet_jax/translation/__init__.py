"""A model with its tokenizer, as a translator of strings."""
