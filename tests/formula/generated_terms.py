"""Random terms, each with the column that pandas computes for it beforehand.

The columns use plain floats with NaN, conditions too, and share no code with the package.
"""

import operator
import random
from typing import NamedTuple

import numpy as np
import pandas as pd

ARITHMETIC = {"+": (5, operator.add), "-": (5, operator.sub), "*": (6, operator.mul)}
COMPARISONS = {
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt},
    **{">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}


class Made(NamedTuple):
    text: str
    column: pd.Series
    binding: int = 9  # R's precedence: | & ! comparisons + * %in% -x ^, and then calls

    def within(self, binding):
        return self.text if self.binding >= binding else f"({self.text})"


def gappy_frame(n=60):
    """Gaps in w, g, b and the predictor z, and an index that is neither sorted nor unique."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 4)).round(2), columns=["y", "z", "x", "w"])
    data["k"], data["g"] = rng.choice([1, 2, 3, 5, 8], n), rng.choice(list("abc"), n)
    data["b"] = pd.array(rng.random(n) < 0.5, dtype="boolean")
    data["size"] = pd.Categorical(rng.choice(["s", "m", "xl"], n), ["s", "m", "l", "xl"], True)
    for name in ("z", "w", "g", "b"):
        data[name] = data[name].mask(rng.random(n) < 0.1)
    return data.set_axis(rng.integers(100, 140, n))


class Generator:
    def __init__(self, data, seed):
        self.data, self.pick = data, random.Random(seed).choice

    def term(self):
        """A term, and its column: numbers, or labels for a factor."""
        made = self.pick([self.number, self.number, self.condition, self.factor])(3)
        return f"I({made.text})", made.column

    def number(self, depth):
        data, pick = self.data, self.pick
        if depth <= 0:
            name = pick(["x", "w", "k"])
            return Made(name, data[name].astype(float))
        a, b = self.number(depth - 1), pick([self.number, self.condition])(depth - pick([1, 2]))
        test, lag = self.condition(depth - 1), pick([1, 2, -1])
        sign = pick(list(ARITHMETIC))
        binding, function = ARITHMETIC[sign]
        both = f"{a.within(binding)} {sign} {b.within(binding + 1)}"
        chosen = a.column.where(test.column == 1, b.column).mask(test.column.isna())
        codes = pd.cut(a.column, [-np.inf, 0, 2, np.inf], labels=False) + 1.0
        return pick(
            [
                *3 * [Made(both, function(a.column, b.column), binding)],
                *2 * [Made(f"ifelse({test.text}, {a.text}, {b.text})", chosen)],
                Made(f"-{a.within(9)}", -a.column, 8),
                Made(f"{a.within(9)}^2", a.column**2, 8),
                Made(f"{a.within(6)} / 4", a.column / 4, 6),
                Made(f"sqrt(abs({a.text}))", np.sqrt(a.column.abs())),
                Made(f"pmax({a.text}, {b.text})", np.maximum(a.column, b.column)),
                Made(f"cut({a.text}, c(-Inf, 0, 2, Inf), labels=FALSE)", codes),
                Made(f"{a.within(9)}.fillna(0)", a.column.fillna(0)),
                Made(f"{a.within(9)}.shift({lag})", a.column.shift(lag)),
                Made(f"{a.within(9)}.shift(1, fill_value=0)", a.column.shift(1, fill_value=0)),
                Made(f"{a.within(9)}.diff()", a.column.diff()),
                Made(f"{a.within(9)}.cumsum()", a.column.cumsum()),
                Made("as.numeric(size)", data["size"].cat.codes + 1.0),
                Made("as.numeric(factor(g))", data.g.map({"a": 1.0, "b": 2.0, "c": 3.0})),
            ]
        )

    def condition(self, depth):
        data, pick = self.data, self.pick
        sign, level = pick(list(COMPARISONS)), pick([0, 1, 2])
        a = self.number(depth - 1)
        known = a.column.notna()
        simple = [
            Made(
                f"{a.within(5)} {sign} {level}",
                (1.0 * COMPARISONS[sign](a.column, level)).where(known),
                4,
            ),
            Made(f"{a.within(8)} %in% c(1, 2, 3)", 1.0 * a.column.isin([1, 2, 3]), 7),
            Made(f"is.na({a.text})", 1.0 * ~known),
            Made("k %in% c('2', '5')", 1.0 * data.k.isin([2, 5]), 7),
            Made("g %in% c('a', 'c')", 1.0 * data.g.isin(["a", "c"]), 7),
            Made("g != 'b'", (1.0 * (data.g != "b")).where(data.g.notna()), 4),
            Made("factor(k) == 2", 1.0 * (data.k == 2), 4),
            Made("size > 's'", 1.0 * (data["size"] > "s"), 4),
            Made(f"cut({a.text}, c(-Inf, 1, Inf)) == '(1, Inf]'", (a.column > 1).where(known), 4),
            Made("b", data.b.astype(float)),
        ]
        if depth <= 0 or pick([True, False]):
            made = pick(simple + 2 * simple[:1])
            return made._replace(column=made.column.astype(float))
        p, q = self.condition(depth - 1), self.condition(depth - 1)
        both = (p.column * q.column).mask((p.column == 0) | (q.column == 0), 0)
        either = (p.column + q.column).mask((p.column == 1) | (q.column == 1), 1)
        return pick(
            [
                Made(f"{p.within(2)} & {q.within(2)}", both, 2),
                Made(f"{p.within(1)} | {q.within(1)}", either, 1),
                Made(f"!{p.within(3)}", 1 - p.column, 3),
            ]
        )

    def factor(self, depth):
        a, test, g = self.number(depth - 1), self.condition(depth - 1), self.data.g.astype(object)
        bands = pd.cut(a.column, [-np.inf, 0, 2, np.inf], labels=["p", "q", "r"]).astype(object)
        labels = g.where(test.column == 1, "d").mask(test.column.isna())
        return self.pick(
            [
                Made(f"cut({a.text}, c(-Inf, 0, 2, Inf), labels=c('p', 'q', 'r'))", bands),
                Made(f"ifelse({test.text}, g, 'd')", labels),
                Made(f"factor(sign({a.text}))", np.sign(a.column).astype(object)),
                Made(f"factor(ifelse({test.text}, g, 'd')).shift(1)", labels.shift(1)),
            ]
        )
