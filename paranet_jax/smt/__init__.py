"""Phrase-based translation: the word aligner, phrase tables, language models, ParaStat and phrase mining."""
