"""The branch that git is on, and the remote and branches that a push goes to."""

import re
from collections.abc import Iterator

from chain.shell.hosts import host_in, split_remote
from chain.shell.programs.git import current_branch, is_path
from chain.shell.targets.lookup import Lookup, Store, UnknownTargetError, present
from chain.shell.targets.repository import ROUTING_KEY, Repository, git_folder, head_branch


def pushed_branches(lookup: Lookup) -> Iterator[str]:
    """The branches on the remote that a push changes."""
    repository, flags = Repository(lookup), lookup.arguments.flags
    remote, *refspecs = lookup.arguments.operands or [""]
    lookup.known(remote[:1])  # It may stand for refspecs too.
    current = current_branch(lookup.call)
    refspecs = [
        refspec.replace(current, repository.branch or "HEAD") if current in refspec else refspec
        for refspec in refspecs
    ]
    if flags & {"--all", "--mirror"}:
        refspecs = [":"]
    elif not refspecs and "--tags" not in flags:
        refspecs = _default_refspecs(repository, _push_remote(lookup, repository))
    # Those that the text settles come first, so that they count even if a file cannot be read.
    for refspec in sorted(_without_tags(refspecs), key=lambda refspec: ":" not in refspec):
        source, colon, destination = refspec.removeprefix("+").partition(":")
        if not (source or destination) or "*" in refspec:
            if not source.startswith(("refs/tags/", "refs/notes/")):
                yield from _matching(repository, source, destination or source)
        elif colon and destination not in ("HEAD", "@"):
            yield from _branch(destination)
        elif colon or source in ("HEAD", "@"):
            yield from present(repository.branch)
        else:
            yield from _mapped(lookup, repository, source, forced=refspec.startswith("+"))
    if "--mirror" in flags or "--prune" in flags:
        raise UnknownTargetError("it deletes branches that only the remote has")


def push_remote(lookup: Lookup) -> Iterator[str]:
    yield _shown(_push_remote(lookup, Repository(lookup)))


def push_urls(lookup: Lookup) -> Iterator[str]:
    repository = Repository(lookup)
    yield from map(plain_url, repository.urls(_push_remote(lookup, repository), pushing=True))


def fetch_remote(lookup: Lookup) -> Iterator[str]:
    yield from map(_shown, _fetch_remotes(lookup, Repository(lookup)))


def fetch_urls(lookup: Lookup) -> Iterator[str]:
    repository = Repository(lookup)
    for remote in _fetch_remotes(lookup, repository):
        yield from map(plain_url, repository.urls(remote, pushing=False))


def checked_out(lookup: Lookup) -> Iterator[str]:
    """The branch after `checkout` or `switch`: "" for none, and nothing if it stays."""
    arguments = lookup.arguments
    for option in ("-b", "-B", "--orphan", "--create", "--force-create"):
        if name := lookup.option(option):
            yield name
            return
    if "--detach" in arguments.flags:
        yield ""
    elif len(arguments.operands) == 1 and "--patch" not in arguments.flags:
        name = arguments.operands[0]
        if name == "-" or "@{" in name:
            raise UnknownTargetError("an earlier command goes back to another branch")
        if "--track" in arguments.flags:
            yield name.removeprefix("refs/").removeprefix("remotes/").partition("/")[2]
        elif name not in ("HEAD", "@") and not _restores_file(lookup, name):
            yield name


def renamed(lookup: Lookup) -> Iterator[str]:
    operands = lookup.arguments.operands
    if lookup.arguments.flags & {"--move", "-M"} and operands[:-1] in ([], [Repository(lookup).branch]):
        yield from operands[-1:]


def upstream_set(lookup: Lookup) -> Iterator[str]:
    if "--set-upstream-to" in lookup.arguments.flags:
        raise UnknownTargetError("an earlier `git branch` changes its upstream")
    yield from ()


def bookmarks(lookup: Lookup) -> Iterator[str]:
    """The branches that `jj git push` changes. `--change` makes one of its own."""
    arguments = lookup.arguments
    names = arguments.values("--bookmark") + [each.partition("=")[0] for each in arguments.values("--named")]
    yield from (name for name in names if not re.search("[:*]", name))
    if any(re.search("[:*]", name) for name in names) or not (names or "--change" in arguments.flags):
        raise UnknownTargetError("jj picks the bookmarks")


def rebased(lookup: Lookup) -> Iterator[str]:
    if lookup.arguments.flags & {"--continue", "--abort", "--skip"} and not Repository(lookup).branch:
        folder = git_folder(lookup)
        names = (lookup.text(f"{folder}/{state}/head-name") for state in ("rebase-merge", "rebase-apply"))
        yield from (name.strip().removeprefix("refs/heads/") for name in present(*names))
    yield from lookup.arguments.operands[1:2]


def configured(lookup: Lookup) -> Iterator[str]:
    operands = lookup.arguments.operands
    if any(map(ROUTING_KEY.match, operands[:-1])) and operands[0] != "get":
        raise UnknownTargetError("an earlier `git config` changes it")
    yield from ()


def plain_url(url: str) -> str:
    """`host/path` in lower case, with no login, port or `.git`, however the address is written."""
    address, path = split_remote(url)
    if not address or not (host := host_in(address)):
        return url
    path = path or re.sub(r"^[^/]*//[^/]*", "", url)
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()


def _restores_file(lookup: Lookup, name: str) -> bool:
    words = lookup.call.words
    if "--" in words:
        return words[-1] != "--"
    return is_path(lookup.call, name) and name not in Repository(lookup).branches()


def _shown(remote: str) -> str:
    return plain_url(remote) if ":" in remote else remote


def _push_remote(lookup: Lookup, repository: Repository) -> str:
    if given := "".join(lookup.arguments.operands[:1]) or lookup.option("--repo"):
        return given
    branch = f"branch.{repository.branch}"
    keys = (f"{branch}.pushremote", "remote.pushdefault", f"{branch}.remote")
    return next(present(*map(repository.get, keys)), "origin")


def _fetch_remotes(lookup: Lookup, repository: Repository) -> list[str]:
    arguments = lookup.arguments
    if "--all" in arguments.flags:
        return repository.remotes()
    given = arguments.operands if "--multiple" in arguments.flags else arguments.operands[:1]
    return given or [repository.get(f"branch.{repository.branch}.remote") or "origin"]


def _default_refspecs(repository: Repository, remote: str) -> list[str]:
    if configured := repository.all(f"remote.{remote}.push"):
        return configured
    mode = repository.get("push.default")
    if mode == "matching" or repository.get(f"remote.{remote}.mirror") in ("true", "yes", "on", "1"):
        return [":"]
    return [] if mode == "nothing" else list(present(repository.branch))


def _mapped(lookup: Lookup, repository: Repository, source: str, *, forced: bool) -> Iterator[str]:
    """Where a branch goes that is named with no destination. Git's settings do not redirect `+name`."""
    for name in _branch(source):
        try:
            if name == source and repository.is_only_a_tag(name):
                return
            refspecs = repository.all(f"remote.{_push_remote(lookup, repository)}.push")
        except UnknownTargetError:
            yield name
            raise
        pairs = (refspec.removeprefix("+").partition(":") for refspec in refspecs)
        mapped = [found for old, _, new in pairs for found in _renamed(name, old, new or old)]
        if forced or "--delete" in lookup.arguments.flags:
            yield name
        elif mapped or repository.get("push.default") not in ("upstream", "tracking"):
            yield from mapped[:1] or [name]
        elif upstream := lookup.switched("git-upstream", "") or repository.get(f"branch.{name}.merge"):
            yield from _branch(upstream)
        else:
            yield name
            if lookup.switched("git-branch", repository.folder):
                raise UnknownTargetError("the new branch may track another")


def _matching(repository: Repository, source: str, destination: str) -> Iterator[str]:
    if source.startswith("refs/") and not source.startswith("refs/heads/"):
        raise UnknownTargetError("a pattern picks the branches")
    for name in repository.branches():
        yield from _renamed(name, source or "*", destination or "*")


def _renamed(name: str, source: str, destination: str) -> Iterator[str]:
    """Where one refspec, which may have a `*`, sends the branch."""
    pattern = re.escape(source.removeprefix("refs/heads/")).replace(r"\*", "(.*)", 1)
    if found := re.fullmatch(pattern, name):
        yield from _branch(destination.replace("*", "".join(found.groups())))


def _branch(ref: str) -> Iterator[str]:
    name = re.sub("^(refs/)?heads/", "", ref)
    if not name.startswith("refs/"):
        yield name


def _without_tags(refspecs: list[str]) -> Iterator[str]:
    words = iter(refspecs)
    for word in words:
        if word == "tag":
            next(words, None)
        else:
            yield word


#: Changes to settings may reach any repository, and are not followed.
_ANYWHERE = Store(lambda lookup: "", lambda lookup, place: None)
STORES = {
    "git-branch": Store(git_folder, head_branch),
    **dict.fromkeys(("git-settings", "git-upstream", "git-url"), _ANYWHERE),
}
