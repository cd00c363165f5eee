"""Comparing two texts: scores, alignments and vectors."""
