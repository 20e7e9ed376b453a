"""From examples and datasets to the augmented batches of each network."""
