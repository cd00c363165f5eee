"""Search and scoring over a mixture of decoders. Arrays only."""
