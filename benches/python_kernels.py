"""Pure Python, which scripts/bench times in a guest and in a native CPython."""


class Kernels:
    def loops(self) -> float:
        total = 0
        for i in range(200_000):
            total += i * i % 7
        return total

    def calls(self) -> float:
        def fibonacci(n: int) -> int:
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        return fibonacci(24)

    def dicts(self) -> float:
        counts: dict[int, int] = {}
        for i in range(100_000):
            counts[i % 1000] = counts.get(i % 1000, 0) + 1
        return counts[999]

    def floats(self) -> float:
        x = 0.0
        for i in range(200_000):
            x = x * 0.5 + i / 3
        return x

    def text(self) -> float:
        words = sorted(" ".join(map(str, range(50_000))).replace("1", "one").split())
        return len(words[-1]) + int(words[1000].replace("one", "1"))


class Echo:
    def annotated(self, numbers: list[int], words: list[str]) -> tuple[list[int], list[str]]:
        return numbers, words

    def unannotated(self, numbers, words):  # type: ignore[no-untyped-def]
        return numbers, words
