"""Long lists of names, written as text so that they stay readable."""


def names(text: str) -> frozenset[str]:
    """The blank-separated words of `text`."""
    return frozenset(text.split())
