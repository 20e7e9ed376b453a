"""One file for each network: its loss, its schedule and its held-back score."""
