"""What the networks learn from: datasets, synthetic scenes, and the examples made of both."""
