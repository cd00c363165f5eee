"""Words, sentences, protected spans, edits and metrics. Strings only."""
