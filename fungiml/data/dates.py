"""Dates and months as people spell them. What can be read two ways is refused."""

import calendar
import datetime
import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from dateutil import parser

from fungiml.data.months import CALENDAR
from fungiml.errors import InputError

YEAR_FIRST = re.compile(r"(\d{4})[-/.:年] ?(\d\d?)[-/.:月] ?(\d\d?)(?!\d)")
YEAR_LAST = re.compile(r"(?:[^\W\d]+,? )?(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
YEAR_AND_MONTH = re.compile(r"(\d{4})([-/.])(\d\d?)|(\d\d?)[-/.](\d{4})")
TIME = re.compile(
    r"(?:(?<=\d)T|,? )(?:at )?\d\d?(?::\d\d(?::[\d.]+)?(?: ?[AaPp][Mm])?| ?[AaPp][Mm]\b)"
    r"(?: ?(?:Z|UTC|(?!OCT)[A-Z]{1,3}T)\b)?(?: ?[-+]\d\d:?\d\d\b(?!:))?(?: \([^)]*\))?"
)
# As Darwin Core has it: the end may leave out what it shares with the start, as in 2007-03/05.
INTERVAL = re.compile(r"(\d{4}(?:-\d\d?){1,2}|\d{4}(?=/\d{4}))/([\d:-]+Z?)")
BETWEEN = re.compile(
    r" (?:to|-|/) | ?\N{EN DASH} ?|(?<=[./]\d{4})-(?=\d\d?[./])"
    r"|(?<=\.\d{4})/|(?<=^\d{4})-(?=\d{4}$)"
)
FIRST_DAY = re.compile(r"(\d\d?)\.?(?:-|\N{EN DASH})((\d\d?)([./])\d\d?\4\d{4})")
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
ROMAN_MONTH = re.compile(rf"[-/. ]*\b({'|'.join(ROMAN)})\b[-/. ]*", re.IGNORECASE)
SPREADSHEET_DAYS = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
FIRST_YEAR = 1700
LONGEST = 99  # characters
# What databases and spreadsheets write for a date that they lack.
NO_DATE = re.compile(r"0000-00-00|0001-01-01|1899-12-3[01]|1900-01-0[01]|1970-01-01|9999-12-31")
UNKNOWN_PART = re.compile(r"(?<![^-/.])(xx|\?\?)(?![^-/.])", re.IGNORECASE)
DISSENT = 0.05  # the share of a column's telling dates that may be slips

Span = tuple[datetime.date, datetime.date]  # the first and the last day that a text may mean


class AmbiguousDateError(InputError):
    """A date whose day and month can't be told apart."""


def parse_month(text: str) -> int:
    number = re.fullmatch(r"(\d\d?)(?:[.,]0*)?", text)
    month = int(number[1]) if number else CALENDAR.month(_with_month_names(text).rstrip("."))
    if month is None or not 1 <= month <= 12:
        raise InputError(f"month {text[:40]!r} is not a month; give 1 to 12, or its name")
    return month


def settle_day_first(dates: Iterable[str]) -> bool | None:
    """Whether a column puts the day before the month, if its dates above the 12th agree."""
    pairs = [(int(found[1]), int(found[3])) for found in map(YEAR_LAST.match, dates) if found]
    votes = Counter(pair[0] > 12 for pair in pairs if min(pair) <= 12 < max(pair) <= 31)
    winners = [order for order in votes if votes[order] >= (1 - DISSENT) * votes.total()]
    return winners[0] if winners else None


@lru_cache(4096)  # a table's rows share a few days
def parse_date(
    text: str, month: int | None = None, day_first: bool | None = None
) -> tuple[datetime.date | None, int | None]:
    """The date and its month, as far as known: a range or "October 2022" gives no date."""
    if NO_DATE.match(text):
        return None, month
    plain = _with_month_names(UNKNOWN_PART.sub("00", TIME.sub("", text[:LONGEST])))
    try:
        spans = _spans(plain, day_first) if len(text) < LONGEST else []
    except (ValueError, OverflowError, ArithmeticError):
        spans = []
    years = range(FIRST_YEAR, datetime.date.today().year + 2)
    spans = [(start, end) for start, end in spans if start <= end and start.year in years]
    if not spans:
        raise InputError(f"date {text[:40]!r} is not a date; write it as YYYY-MM-DD")
    readings = {_reading(span, month) for span in spans if month in (None, *_months(*span))}
    if not readings:
        raise InputError(f"date {text[:40]!r} is not in month {month}; correct one of them")
    if len(readings) > 1:
        raise AmbiguousDateError(
            f"date {text[:40]!r} is ambiguous: day or month first? Write it as YYYY-MM-DD"
        )
    return readings.pop()


def _reading(span: Span, month: int | None) -> tuple[datetime.date | None, int | None]:
    (start, end), months = span, _months(*span)
    return start if start == end else None, months.pop() if len(months) == 1 else month


def _months(start: datetime.date, end: datetime.date) -> set[int]:
    count = 12 * (end.year - start.year) + end.month - start.month + 1
    return {(start.month - 1 + step) % 12 + 1 for step in range(min(count, 12))}


def _with_month_names(text: str) -> str:
    """Herbarium labels write 25.viii.2019."""
    return ROMAN_MONTH.sub(
        lambda found: f" {CALENDAR.MONTHS[ROMAN.index(found[1].lower())][0]} ", text
    ).strip()


def _spans(text: str, day_first: bool | None) -> list[Span]:
    """One for each way to read the text."""
    if found := INTERVAL.fullmatch(text):
        start = found[1].split("-")
        end = start if ":" in found[2] else found[2].split("-")
        if len(end[0]) < 4:
            end = start[: -len(end)] + end
        return [(_span(*map(int, start))[0], _span(*map(int, end))[1])]
    if months := list(filter(None, map(CALENDAR.month, re.findall(r"[^\W\d]+", text)))):
        return [_named_span(text, months)]
    if found := FIRST_DAY.fullmatch(text):  # 10.-12.10.2019
        text = f"{found[1]}{found[2].removeprefix(found[3])} - {found[2]}"
        day_first = True
    if len(ends := BETWEEN.split(text)) == 2:
        return [
            (start, end)
            for order in ((True, False) if day_first is None else (day_first,))
            for start, _ in _numbered_spans(ends[0], order)
            for _, end in _numbered_spans(ends[1], order)
        ]
    return _numbered_spans(text, day_first)


def _numbered_spans(text: str, day_first: bool | None) -> list[Span]:
    if re.search(r"[-/.]\d{4}.*\d{4}|^\d{4}.*[-/ ]\d{4}[-/.]|^[\d-]{10}[-/]\d", text):
        return []  # two dates, joined in a way that isn't known
    if found := YEAR_FIRST.match(text) or re.match(r"(\d{4})(\d\d)(\d\d)(?:$|\D|\d{6}$)", text):
        return [_span(*map(int, found.groups()))]
    if found := SPREADSHEET_DAYS.fullmatch(text):
        day = SPREADSHEET_EPOCH + datetime.timedelta(int(found[1]))
        return [(day, day)]
    if found := YEAR_LAST.match(text):
        first, second = int(found[1]), int(found[3])
        if len(found[4]) == 2 and found[2] == "-":  # 21-01-24 may also start with its year
            return []
        orders = {True: (second, first), False: (first, second)}
        return [
            _span(_year(found[4], month, day), month, day)
            for order, (month, day) in orders.items()
            if month <= 12 and (month or not day) and day_first in (order, None)
        ]
    if found := YEAR_AND_MONTH.fullmatch(text):
        year, month = int(found[1] or found[5]), int(found[3] or found[4])
        if found[2] == "/" and month == (year + 1) % 100:  # 2010/11 may be a season
            return [(_span(year)[0], _span(year + 1)[1])]
        return [_span(year, month)]
    return [_span(int(text[:4]))] if re.fullmatch(r"\d{4}(\.0)?", text) else []


def _named_span(text: str, months: list[int]) -> Span:
    """A text that names its month, or several."""
    years = [int(year) for year in re.findall(r"(?<!\d)\d{4}(?!\d)", text)]
    numbers = re.findall(r"(?<!\d)\d\d?(?!\d)", text)
    if len(months) > 1 or len(years) + len(numbers) > 2:  # 10-12 Oct 2019
        last = max(years, default=2000)
        first = min(years) if len(set(years)) > 1 else last - (months[0] > months[-1])
        return _span(first, months[0])[0], _span(last, months[-1])[1]
    # dateutil fills what is absent from a default, so two defaults show what was given.
    one, other = (
        parser.parse(text, CALENDAR, default=default, ignoretz=True).date()
        for default in (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))
    )
    if one != other or re.match(r"\d\d?-\d\d? ", text):
        return _span(one.year, one.month)
    year = years[0] if years else _year(f"{one.year % 100:02}", one.month, one.day)
    return _span(year, one.month, one.day)


def _year(digits: str, month: int, day: int) -> int:
    """Two digits mean the latest such year in which that day has come."""
    if len(digits) == 4:
        return int(digits)
    tomorrow = datetime.date.today() + datetime.timedelta(1)
    year = 2000 + int(digits)
    return year - 100 if (year, month, day) > tomorrow.timetuple()[:3] else year


def _span(year: int, month: int = 0, day: int = 0) -> Span:
    """A month or day of 0 is unknown, as in 1936-10-00."""
    if not month:
        return datetime.date(year, 1, 1), datetime.date(year, 12, 31)
    start = datetime.date(year, month, day or 1)
    return start, start if day else start.replace(day=calendar.monthrange(year, month)[1])
