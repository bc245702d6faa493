"""The account that an agent runs as. It never comes from the environment, which anyone can set."""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from chain.files import Files


class Account(NamedTuple):
    name: str
    groups: tuple[str, ...] = ()


def own_account(*, needs_groups: bool = True) -> Account:
    """This process's. Windows may ask a domain controller for its groups, so there they can be left out."""
    if sys.platform == "win32":
        from chain.win32 import own_groups

        return Account(os.getlogin(), tuple(own_groups()) if needs_groups else ())
    import grp
    import pwd

    name, groups = str(os.getuid()), []
    with suppress(KeyError):  # A container may run under a number that has no name.
        name = pwd.getpwuid(os.getuid()).pw_name
    for number in sorted({os.getgid(), *os.getgroups(), *os.getgrouplist(name, os.getgid())}):
        try:
            groups.append(grp.getgrgid(number).gr_name)
        except KeyError:
            groups.append(str(number))
    return Account(name, tuple(groups))


def account_in(files: Files, home: str, name: str | None = None) -> Account:
    """The account of that name or with that home, as a machine's `/etc/passwd` and `/etc/group` have it."""
    users = _rows(files, "/etc/passwd", 7)
    name = name or next((row[0] for row in users if row[5] == home), home.rpartition("/")[2])
    primary = [row[3] for row in users if row[0] == name]
    groups = _rows(files, "/etc/group", 4)
    return Account(name, tuple(row[0] for row in groups if row[2] in primary or name in row[3].split(",")))


def _rows(files: Files, path: str, width: int) -> list[list[str]]:
    lines = (files.read(path) or b"").decode(errors="replace").splitlines()
    return [row for line in lines if len(row := line.split(":")) == width]
