"""The tracker's kinds, for what must start without NumPy."""

from typing import Literal

Kind = Literal["other", "person", "vehicle", "animal"]
