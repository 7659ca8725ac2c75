"""Labels as text that is safe to show."""

from collections import Counter
from collections.abc import Iterable


def escaped(text: str) -> str:
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def printable(label: object, longest: int = 80) -> str:
    """A long one loses its middle, as names tend to differ at one end or the other."""
    text = "(missing)" if label is None else str(label)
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
