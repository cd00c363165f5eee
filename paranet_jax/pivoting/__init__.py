"""Paraphrasing and scoring through pivot translations."""
