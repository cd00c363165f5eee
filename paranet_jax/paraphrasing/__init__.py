"""From texts to paraphrases: propose, check, choose. Start at pipeline.py."""
