"""Many versions of one text: aligning them, and training on the paths between them (Zhou et al. 2019)."""
