"""Training translators: from parallel text to a model folder."""
