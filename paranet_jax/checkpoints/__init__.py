"""Finding, reading and exporting models."""
