"""Pauses the garbage collector while large trees are built."""

import gc


class GcPause:
    """It would scan a growing tree again and again, for a third of the time, and find nothing to free."""

    __slots__ = ("_was_on",)

    def __enter__(self) -> None:
        self._was_on = gc.isenabled()
        gc.disable()

    def __exit__(self, *_: object) -> None:
        if self._was_on:
            gc.enable()
