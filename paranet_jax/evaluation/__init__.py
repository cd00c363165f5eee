"""Measuring quality on data sets. Nothing here is used to make or choose an output."""
