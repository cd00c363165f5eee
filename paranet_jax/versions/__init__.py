"""Many versions of one text: aligning them by id, and splitting them (Zhou et al. 2019)."""
