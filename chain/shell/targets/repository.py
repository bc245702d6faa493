"""A git repository's folder, settings and branches, read from its files."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from chain.shell.targets.lookup import Lookup, UnknownTargetError, damaged, present

#: The settings that decide where a push or a fetch goes.
ROUTING_KEY = re.compile(r"(push|branch|remote|url|include|includeif)\.", re.I)

_LINE = re.compile(
    r"""\s*+(?:\[(?P<section>[\w.-]++)(?:\s++"(?P<name>(?>[^"\\\n]|\\.)*+)")?\]|[#;].*+"""
    r"""|(?P<key>[A-Za-z][\w-]*+)[ \t]*+"""
    r"""(?:=(?P<value>(?>"(?>[^"\\\n]|\\(?s:.))*+"|\\(?s:.)|[^"\\#;\n])*+))?|\Z)"""
)
_MAX_INCLUDES = 10


def git_folder(lookup: Lookup) -> str:
    """The folder that holds HEAD, or where `git init` would make it."""
    if given := lookup.option("--git-dir") or lookup.variable("GIT_DIR"):
        return _followed(lookup, lookup.path(given))
    shell, folder = lookup.call.shell, lookup.path()
    if not lookup.exists(folder) and folder != shell.project:
        raise UnknownTargetError(f"{folder} is not there yet")
    start = folder = (shell.disk.files and shell.disk.files.real_path(folder)) or folder
    while not lookup.exists(found := posixpath.join(folder, ".git")):
        if lookup.exists(f"{folder}/HEAD") and lookup.exists(f"{folder}/objects"):
            return folder
        if folder == "/":
            return posixpath.join(start, ".git")
        folder = posixpath.dirname(folder)
    return _followed(lookup, found)


def head_branch(lookup: Lookup, folder: str) -> str | None:
    path = f"{folder}/HEAD"
    head = lookup.text(path)
    if head is None or re.fullmatch(r"[0-9a-f]{40,64}\s*", head):
        return None
    if not (branch := re.fullmatch(r"ref:\s*refs/heads/(\S+)\s*", head)):
        raise damaged(path)
    if branch[1] == ".invalid":
        raise UnknownTargetError(f"{folder} keeps its branches in a reftable")
    return branch[1]


def _followed(lookup: Lookup, path: str) -> str:
    """In a worktree or a submodule, `.git` is a file that names the folder."""
    files = lookup.call.shell.disk.files
    if not files or not files.is_file(path):
        return path
    if not (text := lookup.text(path) or "").startswith("gitdir:"):
        raise damaged(path)
    return files.absolute(text[7:].strip(), posixpath.dirname(path))


class Repository:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup

    @cached_property
    def folder(self) -> str:
        return git_folder(self._lookup)

    @cached_property
    def shared_folder(self) -> str:
        """The folder that all its worktrees share."""
        relative = (self._lookup.text(f"{self.folder}/commondir") or ".").strip()
        return posixpath.normpath(posixpath.join(self.folder, relative))

    @cached_property
    def branch(self) -> str | None:
        switched = self._lookup.switched("git-branch", self.folder)
        return head_branch(self._lookup, self.folder) if switched is None else switched or None

    @cached_property
    def settings(self) -> list[tuple[str, str]]:
        """Each routing key with its value, in the order in which git reads them."""
        lookup = self._lookup
        lookup.switched("git-settings", "")
        is_assigned = lookup.call.shell.scope.choices("GIT_CONFIG_COUNT") != (None,)
        if lookup.variable("GIT_CONFIG_COUNT") and is_assigned:
            raise UnknownTargetError("`GIT_CONFIG_COUNT` may change git's settings")
        home = lookup.home()
        own = [f"{lookup.variable('XDG_CONFIG_HOME') or home + '/.config'}/git/config", f"{home}/.gitconfig"]
        paths = ["/etc/gitconfig", *(list(present(lookup.variable("GIT_CONFIG_GLOBAL"))) or own)]
        paths += [f"{self.shared_folder}/config", f"{self.folder}/config.worktree"]
        settings = [setting for path in paths for setting in self._read(lookup.path(path), 0)]
        for option in lookup.arguments.options:
            if option.position < lookup.arguments.start and ROUTING_KEY.match(option.value or ""):
                key, equals, value = lookup.known(option.value or "").partition("=")
                if option.written == "--config-env" or key.lower().startswith("include"):
                    raise UnknownTargetError(f"`{option.written}` changes git's settings")
                settings.append((_normal_key(key), value if equals else "true"))
        return settings

    def all(self, key: str) -> list[str]:
        return [value for name, value in self.settings if name == key]

    def get(self, key: str) -> str | None:
        return next(reversed(self.all(key)), None)

    def remotes(self) -> list[str]:
        return [key[7:-4] for key, _ in self.settings if re.fullmatch(r"remote\..+\.url", key)]

    def branches(self) -> Iterator[str]:
        files, heads = self._lookup.call.shell.disk.files, f"{self.shared_folder}/refs/heads"
        yield from present(self.branch)
        packed = self._lookup.text(f"{self.shared_folder}/packed-refs") or ""
        yield from re.findall(r" refs/heads/(\S+)", packed)
        pending = [heads]
        while pending and files:
            self._lookup.call.shell.step(0)
            if files.is_dir(path := pending.pop()):
                pending += [f"{path}/{name}" for name in files.list(path)]
            elif path != heads:
                yield path[len(heads) + 1 :]

    def is_only_a_tag(self, name: str) -> bool:
        packed = self._lookup.text(f"{self.shared_folder}/packed-refs") or ""
        is_tag = f" refs/tags/{name}\n" in packed or self._lookup.exists(
            f"{self.shared_folder}/refs/tags/{name}"
        )
        return is_tag and name not in self.branches()

    def urls(self, remote: str, *, pushing: bool) -> Iterator[str]:
        """The addresses behind a remote's name, or behind an address, after `insteadOf`."""
        if not re.search("[/:]", remote):
            self._lookup.switched("git-url", "")
        for_push = self.all(f"remote.{remote}.pushurl") if pushing else []
        urls = for_push or self.all(f"remote.{remote}.url") or ([remote] if re.search("[/:]", remote) else [])
        for url in urls if pushing else urls[:1]:
            rewritten = self._rewritten(url, ".pushinsteadof") if pushing and not for_push else None
            yield rewritten or self._rewritten(url, ".insteadof") or url

    def _rewritten(self, url: str, suffix: str) -> str | None:
        rules = [(old, key) for key, old in self.settings if key.endswith(suffix) and url.startswith(old)]
        if not rules:
            return None
        old, key = max(rules, key=lambda rule: len(rule[0]))
        return key[len("url.") : -len(suffix)] + url[len(old) :]

    def _read(self, path: str, depth: int) -> Iterator[tuple[str, str]]:
        for key, value in _parsed(self._lookup.text(path) or "", path):
            if not re.fullmatch(r"include(if\..*)?\.path", key):
                yield key, value
                continue
            if depth == _MAX_INCLUDES:
                raise damaged(path)
            self._lookup.call.shell.step()
            target = posixpath.join(posixpath.dirname(path), self._lookup.call.expand_home(value))
            included = list(self._read(self._lookup.path(target), depth + 1))
            # A condition is not evaluated, so the file counts both ways.
            yield from self._lookup.choose([included, []]) if included and key != "include.path" else included


def _parsed(text: str, path: str) -> Iterator[tuple[str, str]]:
    section, position = "", 0
    while position < len(text):
        if not (line := _LINE.match(text, position)):
            raise damaged(path)
        position = line.end()
        if line["section"]:
            section = line["section"].lower() + (
                "" if line["name"] is None else f".{_unquoted(line['name'])}"
            )
        elif line["key"] and ROUTING_KEY.match(key := f"{section}.{line['key'].lower()}"):
            yield key, "true" if line["value"] is None else _unquoted(line["value"].strip())


def _unquoted(text: str) -> str:
    return re.sub(r'\\\r?\n|\\(.)|"', r"\1", text)


def _normal_key(key: str) -> str:
    """Only the part between the first and the last dot keeps its case."""
    return re.sub(r"^[^.]*|[^.]*$", lambda part: part[0].lower(), key)
