"""Why a rule does not match what it seems to."""

from typing import NamedTuple


class Flaw(NamedTuple):
    """`why` completes the sentence "The rule never matches what it seems to: ..."."""

    why: str
    #: The rule that its author clearly meant, if that is clear. Otherwise `advice` says what to do.
    meant: str | None = None
    advice: str = ""
    #: False where the rule could, just possibly, be meant as it is written.
    certain: bool = True
