"""A stage's output kept in memory, for clips that are generated and soon forgotten."""

import numpy as np


class Memory(dict[tuple[str, int], np.ndarray]):
    def get(self, field: str, frame: int) -> np.ndarray:  # type: ignore[override]
        return self[field, frame]

    def fields(self, frame: int) -> list[str]:
        return [field for field, its_frame in self if its_frame == frame]

    def put(self, field: str, frame: int, value: np.ndarray) -> None:
        self[field, frame] = np.array(value)
