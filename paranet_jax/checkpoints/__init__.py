"""Finding and reading pretrained models."""
