"""Scores for anyone's masks under the DAVIS, FBMS and CDnet protocols, and the papers' tables."""
