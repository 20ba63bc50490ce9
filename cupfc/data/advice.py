"""Recognise columns and tables that are not what they seem, and say what to type next."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from cupfc.data.columns import Column
from cupfc.data.frames import clean_name
from cupfc.data.table import Table
from cupfc.errors import MAX_LEVELS, DataError, listing, plural
from cupfc.numerics.arrays import Array

_DIGIT = re.compile(r"\d")
_DIGITS = r"(?=[.,]?\d)(\d{1,3}((,\d\d)*[.,'’\s]\d{3})+|\d*)([.,]\d*)?"  # perhaps in thousands
_NUMBER = re.compile(rf"[-+−(<>~]?\s?[$€£¥]?\s?[-+−]?{_DIGITS}([eE][-+]?\d+)?\s?[%$€£¥]?[)-]?")
_MEASUREMENT = re.compile(rf"{_NUMBER.pattern}(\s?[A-Za-zµ°/]{{1,4}})?")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4}|(19|20)\d\d-[01]\d|\d\d?:\d\d(:\d\d)?)([ T]\d.*)?"
)
_BAND = re.compile(r"\d[\d.,]*\s?(-|–|to)\s?\d[\d.,]*")  # beside which "<25" is a band too
_ROW_NUMBER = re.compile(
    r"rownames|row\.names|unnamed: \d+|\.\.\.1|(.*[_. ])?id|index|level_0", re.IGNORECASE
)
_FEW_LEVELS = 12  # up to which values such as "10 mg" are taken for a factor's levels
_FIRST_ROWS = 500  # in which an unknown name is looked for
_EXAMINED = 2_000  # distinct values that are enough to tell what a text column holds


def spell(name: str) -> str:
    """A column's name as a formula has to write it."""
    if name.replace(".", "_").isidentifier() and name[0] != "." and not keyword.iskeyword(name):
        return name
    return f"Q({name!r})" if "`" in name else f"`{name}`"


def unknown_column(name: str, table: Table) -> str:
    """Why a name may not be among the columns."""
    start = f"{name!r} is not a column of the data."
    for separator in ";\t|":
        if any(name in map(_unquoted, label.split(separator)) for label in table.names):
            return (
                f"{start} The header has {separator!r} between its names, so read the file with "
                f"sep={separator!r}, and with decimal=',' if its numbers have decimal commas."
            )
    first = table.frame.iloc[:_FIRST_ROWS, :200]
    for label, (_, values) in zip(table.names, first.items(), strict=False):
        if sum(isinstance(x, str) and x == name for x in values) > 1:  # a header stands once
            return f"{start} It is a level of {spell(label)}, as in I({spell(label)} == {name!r})."
    for row in first.iloc[:10].itertuples(name=None):
        cells = [*row[0], *row[1:]] if isinstance(row[0], tuple) else row
        if any(name in map(_unquoted, re.split("[;\t]", str(cell))) for cell in cells):
            return (
                f"{start} It stands in one of the first rows, so the file seems to have a title "
                "line above its header. Read it with skiprows= or header=."
            )
    if name in table.frame.index.names:
        return f"{start} It is the index; call reset_index() on the data first."
    if close := get_close_matches(name.lower(), {x.lower() for x in table.names}, n=1, cutoff=0.7):
        meant = next(x for x in table.names if x.lower() == close[0])
        return f"{start} Did you mean {spell(meant)}?"
    if spaced := [x for x in table.names if spell(x) != x and name in re.split(r"[^\w.]+", x)]:
        return f"{start} Write a name that has spaces or symbols as {spell(spaced[0])}."
    return f"{start} The columns are {listing(table.names, 8) or 'none'}."


def date_remedy(values: Any, t: str = "t", in_formula: bool = True) -> str:
    """How to make a number of a date, a duration, a period or a time of day that is called t."""
    values = pd.Series(values).dropna()
    held, objects = infer_dtype(values.astype(object)[:100]), values.dtype == object
    if held.startswith("timedelta"):
        t = f"pd.to_timedelta({t})" if objects else t
        return f"make a number of a duration, as in {t}.dt.total_seconds()"
    if held == "period":
        t = f"pd.PeriodIndex({t})" if objects else t
        return f"make a number of a period, as in {t}.astype('int64'), which counts periods"
    if held == "time":
        seconds = f"pd.to_timedelta({t}.astype(str)).dt.total_seconds()"
        return f"make a number of a time of day, as in {seconds}"
    t = f"pd.to_datetime({t})" if objects else t
    days = f"({t} - {t}.min()) / pd.Timedelta(days=1)"
    return f"make a number of a date, as in {f'I({days})' if in_formula else days} or {t}.dt.month"


def numbers_as_text(name: str, column: Column, in_formula: bool = True) -> str | None:
    """The complaint, if a column holds mostly numbers that are written as text."""
    if column.kind not in ("text", "category"):
        return None
    values = column.categories()
    step = max(1, len(values.categories) // _EXAMINED)
    texts = [x if isinstance(x, str) else "" for x in values.categories.tolist()[::step]]
    if not _DIGIT.search("".join(texts)):
        return None
    counts = np.bincount(values.codes + 1)[1::step]
    many = len(texts) > _FEW_LEVELS
    if not many and sum(bool(_BAND.fullmatch(x)) for x in texts) > 1:
        return None
    pattern = _MEASUREMENT if many else _NUMBER
    numeric = np.array([bool(pattern.fullmatch(x)) and not _DATE.fullmatch(x) for x in texts])
    if column.kind == "category":  # a factor on purpose, unless its levels are many fractions
        numeric &= np.array([many and bool(re.search(r"\d[.,]\d", x)) for x in texts], dtype=bool)
    if 2 * numeric.sum() <= len(texts) and 2 * counts @ numeric <= counts.sum():
        return None
    unread = values.categories[pd.isna(pd.to_numeric(values.categories, errors="coerce"))].tolist()
    misread = [x for x in unread if _DIGIT.search(x)]
    example = (misread or unread or texts)[0]
    if not misread:
        remedy = f"Convert it with pd.to_numeric(data[{name!r}], errors='coerce')"
    elif "," in example and _NUMBER.fullmatch(example):
        remedy = "Read the file with decimal=',' or thousands=',', whichever the comma means"
    else:
        remedy = "Rewrite such values as plain numbers and convert it with pd.to_numeric"
    return (
        f"Column {name!r} holds numbers as text, such as {example!r}. {remedy}, or "
        f"{_as_factor(name, in_formula)} to make it a factor on purpose."
    )


def complaint(
    name: str, table: Table, rows: Array | None, nobs: float, strict: bool, in_formula: bool
) -> str | None:
    """Why a column that stands alone in a formula cannot be taken as it is.

    Identifiers and dates as text are allowed unless `strict`, since naming one may be on purpose.
    """
    start = f"Column {name!r}"
    factor = f"If it really is a factor, write C({spell(name)}) in a formula."
    whole, column = table.column(name), table.column_in(name, rows)
    if column.kind == "date":
        t = spell(name) if in_formula else f"data[{name!r}]"
        return f"{start} holds dates or times: {date_remedy(column.values, t, in_formula)}."
    if column.kind == "number":
        steps = np.diff(np.sort(column.values))
        if strict and len(steps) and (steps >= 1).all() and not (column.values % 1).any():
            keep = "name it in the formula" if in_formula else "rename it"
            return f"{start} is an identifier: it only numbers the rows. To use it, {keep}."
        return None
    if found := numbers_as_text(name, whole, in_formula):
        return found
    levels = column.categories().categories.tolist()
    if strict and len(levels) > max(nobs / 2, min(nobs - 1, 5)):
        return (
            f"{start} has {len(levels):,} distinct values in {plural(nobs, 'row')}, so it looks "
            f"like an identifier or free text. {factor}"
        )
    if len(levels) > MAX_LEVELS:
        return too_many_levels(name, len(levels))
    if column.kind == "text":
        if strict and 2 * sum(bool(_DATE.fullmatch(x)) for x in levels) > len(levels):
            return f"{start} holds dates as text, such as {levels[0]!r}. {factor}"
        alike: dict[str, list[str]] = {}
        for x in levels:
            alike.setdefault(unicodedata.normalize("NFKC", x).casefold().rstrip("."), []).append(x)
        if twins := next((each for each in alike.values() if len(each) > 1), None):
            return (
                f"{start} has levels that differ only in case, width or a full stop: "
                f"{listing(twins)}. Spell them alike, or {_as_factor(name, in_formula)} to keep "
                "them apart."
            )
    return None


def too_many_levels(label: str, count: int) -> str:
    """The complaint about a factor past the limit."""
    return (
        f"{label!r} has {count:,} levels, past the limit of {MAX_LEVELS:,} levels in a factor. "
        "Merge levels, or leave it out."
    )


def check_columns(
    table: Table,
    names: Sequence[str],
    dotted: Collection[str] | None,
    rows: Array | None,
    nobs: float,
) -> None:
    """Complain of all the columns that stand alone in a formula and should not, at once.

    `dotted` holds those that came in through ".", and is None if the user gave arrays.
    """
    typed = dotted is not None
    found = {
        name: complaint(name, table, rows, nobs, dotted is None or name in dotted, typed)
        for name in names
        if not table.is_number(name) or _ROW_NUMBER.fullmatch(name)
    }
    if text := complaints_text({name: text for name, text in found.items() if text}, dotted):
        raise DataError(text)


def complaints_text(complaints: dict[str, str], dotted: Collection[str] | None) -> str:
    """The complaints about some columns, with the way to leave them out."""
    texts = list(complaints.values())
    if len(texts) > 5:
        texts[5:] = [f"There are {len(texts) - 5:,} more such columns."]
    them = "it" if len(complaints) == 1 else "them"
    if dotted is None:
        texts += [f"To leave {them} out, drop {them} from the predictors."] if texts else []
    elif removable := [spell(name) for name in complaints if name in dotted]:
        texts.append(f'To leave {them} out, write ". - {" - ".join(removable[:50])}".')
    return " ".join(texts)


def _as_factor(name: str, in_formula: bool) -> str:
    return f"write C({spell(name)})" if in_formula else "give it the dtype 'category'"


def _unquoted(text: str) -> str:
    return clean_name(text).strip("\"'")
