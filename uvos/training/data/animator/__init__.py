"""Placing, compositing and the camera, for every synthetic clip. The demo uses it, so it needs no PyTorch."""
