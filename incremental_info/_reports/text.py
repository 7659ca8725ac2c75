"""Labels, times and shares as text that is safe to show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# In microseconds: the moments that are within the years 1 to 9999 in every zone.
DATE_RANGE = -62_135_510_400 * 10**6, 253_402_214_399 * 10**6
_UNITS = (86_400, "d"), (3600, "h"), (60, "min"), (1, "s")


def escaped(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def printable(label: object, longest: int = 80) -> str:
    """A long one loses its middle, as names tend to differ at one end or the other."""
    text = "(missing)" if label is None else str(label)
    text = ", ".join(map(printable, label)) if isinstance(label, list) else text
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[len(text) - (longest - 1) // 2 :]}"
    return escaped(text)


def distinct_names(labels: Iterable[object], longest: int = 300) -> list[str]:
    """Labels that would read alike, such as 1 and "1", are numbered."""
    names, seen = [], Counter[str]()
    for label in labels:
        name = text = printable(label, longest)
        while seen[name]:
            seen[text] += 1
            name = f"{text} ({seen[text]})"
        seen[name] += 1
        names.append(name)
    return names


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def rough_duration(seconds: float) -> str:
    """As an option would take it."""
    size, unit = next((x for x in _UNITS if seconds >= 2 * x[0] or seconds == x[0]), _UNITS[-1])
    return f"{seconds / size:.0f}{unit}" if seconds >= 1 else f"{seconds:.2g}s"


def duration_in_words(seconds: float) -> str:
    """As in "6 h 10 min": its two largest units."""
    left, parts = max(1, round(seconds)), list[str]()
    for size, unit in _UNITS:
        amount, left = divmod(left, size)
        parts += [f"{amount:,} {unit}" if amount else ""] if amount or parts else []
    return " ".join(filter(None, parts[:2]))


def in_words(items: Sequence[str], most: int = 5) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def percent(share: float) -> str:
    return f"{share:.0%}" if share == 0 or share >= 0.095 else f"{share:.1%}"


def local_time(microseconds: int, zone: str | None) -> datetime:
    microseconds = min(max(microseconds, DATE_RANGE[0]), DATE_RANGE[1])
    return (EPOCH + timedelta(microseconds=microseconds)).astimezone(
        ZoneInfo(zone) if zone else UTC
    )


def plain_key(key: object) -> object:
    """A group as JSON can hold it. One of several columns is a list."""
    if isinstance(key, tuple):
        return [*map(plain_key, key)]
    return key if key is None or isinstance(key, str | int | float) else printable(key, 300)
