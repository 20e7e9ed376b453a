"""Annotated photographs, composed into scenes and animated for a few frames."""
