"""The untuned settings of boosted trees, which `sift` uses too."""

ROUNDS, LEAVES, RATE = 60, 12, 0.12
