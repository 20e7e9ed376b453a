"""A stage shows its work in the report by storing uint8 pictures in fields named ``view_<name>``."""

VIEW_EVERY = 16
"""The report picks a frame whose number is a multiple of this, so no other needs a picture."""
