"""Labels as text that is safe to show."""


def escaped(text: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable(label: object, longest: int = 80) -> str:
    text = "(missing)" if label is None else str(label)
    return escaped(text if len(text) <= longest else text[: longest - 1] + "…")
