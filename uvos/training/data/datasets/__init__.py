"""Readers of the public datasets, in their official layouts."""
