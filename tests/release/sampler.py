"""The Python guest whose snapshots are in stored/. They name its classes and attributes."""

import dataclasses
import enum
import random

import alongside


class Phase(enum.Enum):
    WARMUP = 1
    STEADY = 2


@dataclasses.dataclass
class Sample:
    value: float
    phase: Phase


@alongside.colocated
class Sampler:
    def __init__(self, seed: int) -> None:
        self.generator = random.Random(seed)
        self.phase = Phase.WARMUP
        self.samples: list[Sample] = []
        self.held = alongside.Tensor([seed], "int16")

    def draw(self) -> Sample:
        self.samples.append(Sample(self.generator.random(), self.phase))
        self.phase = Phase.STEADY
        return self.samples[-1]

    def history(self) -> list[Sample]:
        return self.samples

    def hold(self, x: alongside.Tensor) -> None:
        self.held = x

    def get(self) -> alongside.Tensor:
        return self.held

    @classmethod
    def __reshard__(cls, saved):
        first, *others = saved[alongside.device.index() :: alongside.device.count()]
        for other in others:
            first.samples += other.samples
        return first
