"""Translators, and the batching and device placement behind them."""
