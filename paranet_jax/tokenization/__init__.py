"""Tokenizers, and the prompts that ask a model for a direction. No JAX."""
