"""`--watch`: runs a command again whenever one of its files changes."""

import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from authz.analysis.search.plugin_tests import files_in
from authz.cli.main import report_error
from chain.errors import InputError

_POLL_SECONDS = 0.2


def watch(paths: list[Path], run: Callable[[], object]) -> NoReturn:
    """Ends only on an interrupt. A half-written file is reported, and waited out."""
    while True:
        before = _stamps(paths)
        try:
            run()
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            report_error(error)
        sys.stdout.flush()
        print("\nWatching for changes. Ctrl-C ends it.\n", file=sys.stderr, flush=True)
        while (latest := _stamps(paths)) == before:
            time.sleep(_POLL_SECONDS)
        # An editor or a formatter writes in bursts.
        while latest != before:
            time.sleep(_POLL_SECONDS)
            before, latest = latest, _stamps(paths)


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in paths:
        for file in files_in(path) if path.is_dir() else [path]:
            with suppress(OSError):
                stamps[file] = (status := file.stat()).st_mtime_ns, status.st_size
    return stamps
