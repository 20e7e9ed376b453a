"""Ids for every method's detections: short tracklets within a range, then links over the whole clip."""
