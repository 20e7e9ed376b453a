"""Scores for anyone's masks under the DAVIS, FBMS, CDnet and MOT protocols, and the papers' tables."""
