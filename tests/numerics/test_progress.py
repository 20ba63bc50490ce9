"""One line of progress for a long call, and none for a quick one. No test here reads a clock."""

import re
import threading

import numpy as np
import pandas as pd
import pytest

import cupfc
from cupfc.numerics import repetition
from cupfc.numerics.repetition import progress, waiting, watched


@pytest.fixture
def lines(monkeypatch, capsys):
    """Makes every call count as long, and gives what has been drawn since it was last asked."""
    monkeypatch.setattr(repetition, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(repetition, "_REDRAW_SECONDS", 0)

    def drawn():
        out, err = capsys.readouterr()
        assert not out and "\n" not in err and "\x1b" not in err  # one line, rewritten in place
        return [line.strip() for line in err.split("\r") if line.strip()]

    return drawn


def nested():
    return [(a, b) for a in progress("ab", "outer") for b in progress(range(3), "inner")]


def test_a_quick_call_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(repetition, "_QUIET_SECONDS", float("inf"))
    assert len(watched("call", nested)) == 6
    assert capsys.readouterr() == ("", "")


def test_nested_calls_and_loops_share_one_line(lines):
    watched("first", lambda: watched("second", nested))
    counts = [
        f"outer {a}/2{b}" for a in (0, 1) for b in ("", *(f", inner {k}/3" for k in range(3)))
    ]
    assert [re.sub(r"\[.*] ", "", line) for line in lines()] == [f"first {x}" for x in counts]


def test_a_long_loop_says_how_much_time_is_left(lines):
    watched("call", lambda: list(progress(range(50), "resamples")))
    assert re.fullmatch(r"call \[.*, .* left] resamples 49/50", lines()[-1])


def test_an_error_leaves_no_line_behind(lines):
    with pytest.raises(ZeroDivisionError):
        watched("first", lambda: [1 / k for k in progress([1, 0], "loop")])
    lines()
    watched("second", nested)
    assert {line.split()[0] for line in lines()} == {"second"}


def test_the_clock_runs_during_a_call_with_no_loop(lines, monkeypatch):
    drawn, draw = threading.Event(), repetition._Line.draw
    monkeypatch.setattr(repetition._Line, "draw", lambda line: (draw(line), drawn.set()))
    assert watched("fit", lambda: waiting(lambda: drawn.wait(60)))
    assert lines()[0].startswith("fit [")


@pytest.fixture(scope="module")
def data():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 4)), columns=list("abcy"))
    return frame.assign(y=frame.a + 0.3 * frame.y)


@pytest.mark.parametrize(
    ("options", "call", "loop"),
    [
        ({"d": "cv"}, None, "folds"),
        ({"penalty": "ridge"}, None, "folds"),
        ({"penalty": "lasso"}, None, "path"),
        ({"penalty": "lasso"}, ("selection_table", 2), "resamples"),
        ({}, ("bootstrap", 2), "resamples"),
        ({}, ("refine",), "directions"),
        ({}, ("step",), "steps"),
        ({}, ("drop1",), "terms"),
        ({}, ("predict",), "rounds"),
        ({}, ("evaluate",), "folds"),
        ({}, ("get_margeff",), "variables"),
        ({}, ("importance",), "variables"),
        ({}, ("partial_dependence", "a"), "values"),
        ({}, ("save", "fit.cupfc"), "folds"),
    ],
)
def test_a_public_call_names_itself_and_counts(
    options, call, loop, data, lines, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    results, (name, *args) = cupfc.fit("y ~ .", data, **options), call or ["fit"]
    if call:
        lines()
        getattr(results, name)(*args)
    drawn = lines()
    assert {line.split()[0] for line in drawn} == {name} and any(loop in line for line in drawn)
