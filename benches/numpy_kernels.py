"""NumPy, which scripts/bench times in a guest and outside it. Each method gives one element."""

import numpy as np


class Kernels:
    def __init__(self) -> None:
        self.numbers = np.random.default_rng(0).random(1 << 18)
        self.matrix = self.numbers[: 1 << 16].reshape(256, 256)

    def matmul(self) -> float:
        return float((self.matrix @ self.matrix)[100, 200])

    def sort(self) -> float:
        return float(np.sort(self.numbers)[100_000])

    def add(self) -> float:
        return float((self.numbers + self.numbers)[100_000])

    def exp(self) -> float:
        return float(np.exp(self.numbers)[100_000])
