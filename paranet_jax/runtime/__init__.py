"""Devices, compilation and batching. It knows nothing of languages or pivots."""
