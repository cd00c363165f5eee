"""Supervised models over the translators' features: a pair scorer and a reranker."""
