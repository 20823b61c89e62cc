from benchmarks.compare import figures, worse


def test_a_comparison_names_what_got_worse_and_nothing_else():
    def run(hits, wrong, times, speed):
        return figures([[{"": "cpu", "hits, %": hits, "wrong": wrong, "ms": times, "speed": speed}]])

    before = run(99.0, 0, "1 / 10", 2.0)
    assert list(worse(before, run(98.5, 0, "0.5 / 11", 3.0))) == []
    named = [line.split(": ")[1].split()[0] for line in worse(before, run(97.0, 1, "1 / 20", 1.0))]
    assert named == ["hits,", "wrong", "ms", "speed"]
