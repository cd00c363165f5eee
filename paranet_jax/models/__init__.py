"""Encoder-decoder networks. Arrays only."""
