"""Pivots, their weights, likelihoods through them, and their cache."""
