"""The hosts that database clients connect to, in lower case. A socket counts as `localhost`."""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from chain.shell.targets.lookup import Lookup, UnknownTargetError, ini_section, present
from chain.shell.unknowns import MARK

_URI = re.compile(r"[\w+]+://(?:[^/?]*@)?([^/?]*)[^?]*\??(.*)", re.S)
_KEYWORD = re.compile(r"\b(\w++)\s*=\s*(?:'((?>[^'\\]|\\.)*+)'|(\S*))")
_PORT = re.compile(r"^\[(.*)\].*|^([^:]*):[^:]*$")
_MYSQL_FILES = ("/etc/my.cnf", "/etc/mysql/my.cnf")
_MYSQL_LINE = re.compile(
    r"^[ \t]*(?:\[(.*?)\]|host[ \t]*=[ \t]*['\"]?([^\s#'\"]*)|!include(dir)?[ \t]+(\S+))", re.M
)
_MAX_INCLUDES = 10


def postgres(lookup: Lookup) -> Iterator[str]:
    """A connection string comes before `--host`, then the service file, then the variables."""
    operands = lookup.arguments.operands
    names = lookup.arguments.values("--dbname") or lookup.arguments.values("--maintenance-db")
    given = _connection(lookup, "".join(names[-1:] or operands[:1]))
    settings = {"host": lookup.option("--host")} | given
    if service := settings.get("service") or lookup.variable("PGSERVICE"):
        path = lookup.path(lookup.variable("PGSERVICEFILE") or f"{lookup.home()}/.pg_service.conf")
        if not (section := ini_section(lookup, path, lookup.known(service))) and not settings["host"]:
            raise UnknownTargetError(f"the service is not in {path}")
        settings = section | {key: value for key, value in settings.items() if value}
    hosts = settings.get("host") or lookup.variable("PGHOST")
    yield from _hosts(hosts or "") if hosts else ()
    address = settings.get("hostaddr") or lookup.variable("PGHOSTADDR")
    yield from _hosts(address or "") if address or not hosts else ()


def mysql(lookup: Lookup) -> Iterator[str]:
    """The option, the last `host` in its option files, or the variable."""
    host = lookup.option("--host")
    if not host and "--login-path" in lookup.arguments.flags:
        raise UnknownTargetError("a login path is kept encrypted")
    if not host and "--no-defaults" not in lookup.arguments.flags:
        only, extra = lookup.option("--defaults-file"), lookup.option("--defaults-extra-file")
        paths = [only] if only else [*_MYSQL_FILES, *present(extra), f"{lookup.home()}/.my.cnf"]
        groups = {"client", "client-server", "client-mariadb", "mysql", lookup.call.name}
        groups |= {group + (lookup.option("--defaults-group-suffix") or "") for group in groups}
        found = [host for path in paths for host in _option_file(lookup, lookup.path(path), groups, 0)]
        host = found[-1] if found else None
    yield from _hosts(host or lookup.variable("MYSQL_HOST") or "")


def redis(lookup: Lookup) -> Iterator[str]:
    given = [each.value for each in lookup.arguments.options if each.written in ("-h", "-u") and each.value]
    yield from _hosts(_authority(given[-1]) if given else "")


def mongo(lookup: Lookup) -> Iterator[str]:
    """An operand is a URI, `host/database`, `host:port` or a database."""
    address = "".join(lookup.arguments.values("--uri")[-1:] or lookup.arguments.operands[:1])
    if host := lookup.option("--host"):
        yield from _hosts(_authority(host) if "://" in host else host.rpartition("/")[2])
    elif re.search(rf"[/:.{MARK}]", address) and not re.fullmatch(r"[^:]*\.js", address):
        yield from _hosts(_authority(address).partition("/")[0])
    else:
        yield "localhost"


def _connection(lookup: Lookup, text: str) -> dict[str, str]:
    if uri := _URI.fullmatch(text):
        return ({"host": unquote(uri[1])} if uri[1] else {}) | dict(parse_qsl(lookup.known(uri[2])))
    if "=" not in text and not (text.startswith(MARK) and lookup.option("--host")):
        lookup.known(text[:1])  # It may be a connection string.
    return {key: quoted or plain for key, quoted, plain in _KEYWORD.findall(text)}


def _option_file(lookup: Lookup, path: str, groups: set[str], depth: int) -> Iterator[str]:
    files, group = lookup.call.shell.disk.files, ""
    for header, host, is_folder, included in _MYSQL_LINE.findall(lookup.text(path) or ""):
        group = header.lower() or group
        if host and group in groups:
            yield host
        elif included and files and depth < _MAX_INCLUDES:
            lookup.call.shell.step()
            names = [name for name in files.list(included) if name.endswith(".cnf")] if is_folder else [""]
            for name in names:
                yield from _option_file(lookup, lookup.path(f"{included}/{name}"), groups, depth + 1)


def _authority(address: str) -> str:
    return uri[1] if (uri := _URI.fullmatch(address)) else address


def _hosts(listed: str) -> Iterator[str]:
    for host in listed.split(","):
        name = _PORT.sub(r"\1\2", host).rstrip(".").lower()
        yield "localhost" if name[:1] in ("", "/", "@") else name
