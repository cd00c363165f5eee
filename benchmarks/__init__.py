"""Measurements of speed and quality. Run each module with `python -m` from the repository's root."""
