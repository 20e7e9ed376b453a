"""Finding the parts of a long recording in which something moves, at about the cost of decoding it."""
