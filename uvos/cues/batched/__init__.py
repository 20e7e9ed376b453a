"""Flow and what is made of it, in PyTorch, so that a GPU can take a batch of frames at once."""
