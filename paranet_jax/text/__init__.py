"""Tokenizers, languages and text files. Strings only."""
