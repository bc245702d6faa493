"""The repository that `gh` acts on, as `owner/name` in lower case. An owner alone is `owner/`."""

import re
from collections.abc import Iterator

from chain.shell.targets.git import plain_url
from chain.shell.targets.lookup import Lookup, UnknownTargetError
from chain.shell.targets.repository import Repository

_IN_REPOSITORY = frozenset(
    {"api", "browse", "cache", "issue", "label", "pr", "release", "repo", "ruleset", "run", "secret"}
    | {"variable", "workflow"}
)
_ENDPOINT = re.compile(r"(?:https://[^/]+)?/?(?:api/v3/)?(?:repos/([^/]+/[^/?]+)|(?:orgs|users)/([^/?]+))")
#: Endpoints that concern no repository, and the options without which a request only reads.
_GENERAL = re.compile(r"/?(?:user|rate_limit|meta|zen|versions|licenses(?:/\S+)?|gitignore/\S+)")
_WRITING = ("--method", "--field", "--raw-field", "--input")
_PREFERRED_REMOTES = {"upstream": 0, "github": 1, "origin": 2}


def repository(lookup: Lookup) -> Iterator[str]:
    arguments = lookup.arguments
    group, *operands = [*arguments.subcommand, *arguments.nested, *arguments.operands] + [""] * 3
    if group == "search" and len({*arguments.values("--repo"), *arguments.values("--owner")}) > 1:
        raise UnknownTargetError("it searches several")
    if owner := lookup.option("--org") or lookup.option("--owner"):
        yield f"{owner.lower()}/"
    elif group == "api":
        yield from _of_endpoint(lookup, operands[0])
    elif group == "repo" and operands[0] == "fork":
        raise UnknownTargetError("the fork's owner is whoever is logged in")
    elif group == "issue" and operands[0] == "transfer" and operands[2]:
        yield _name(operands[2])
    elif group == "repo" and operands[0] not in ("rename", "deploy-key", "autolink") and operands[1]:
        if operands[0] != "list" and "/" not in operands[1]:
            raise UnknownTargetError("the owner is whoever is logged in")
        yield f"{operands[1].lower()}/" if operands[0] == "list" else _name(operands[1])
    elif group in ("pr", "issue") and "://" in operands[1]:
        yield _name(operands[1])
    elif group in _IN_REPOSITORY or "--repo" in arguments.flags:
        yield from _current(lookup)


def changed_branch(lookup: Lookup) -> Iterator[str]:
    """The branch that `gh repo sync` changes, or `gh api` through a file, a reference or a merge."""
    arguments = lookup.arguments
    endpoint = "".join(arguments.operands[:1])
    fields = (each.partition("=") for each in arguments.values("--field") + arguments.values("--raw-field"))
    named = [value for name, _, value in fields if name in ("branch", "base")] + arguments.values("--branch")
    if "/git/refs/heads/" in endpoint:
        yield endpoint.partition("/git/refs/heads/")[2]
    elif endpoint == "sync" or re.search("/(contents/|merges$)", endpoint):
        if not named:
            raise UnknownTargetError("it takes the repository's default branch")
        yield named[-1].removeprefix("refs/heads/")


def _of_endpoint(lookup: Lookup, endpoint: str) -> Iterator[str]:
    if _GENERAL.fullmatch(endpoint) and lookup.arguments.flags.isdisjoint(_WRITING):
        return
    if not (found := _ENDPOINT.match(endpoint)):
        raise UnknownTargetError("the endpoint names no repository")
    named = (found[1] or f"{found[2]}/").lower()
    if not re.search("[{:]", named):
        yield named
        return
    for current in _current(lookup):
        owner, _, name = current.partition("/")
        yield re.sub(r"\{repo\}|:repo", name, re.sub(r"\{owner\}|:owner", owner, named))


def _current(lookup: Lookup) -> Iterator[str]:
    if given := lookup.option("--repo") or lookup.variable("GH_REPO"):
        yield _name(given)
        return
    local = Repository(lookup)
    remotes = sorted(local.remotes(), key=lambda name: _PREFERRED_REMOTES.get(name, len(_PREFERRED_REMOTES)))
    chosen = [name for name in remotes if local.get(f"remote.{name}.gh-resolved")] or remotes
    for remote in chosen[:1]:
        resolved = local.get(f"remote.{remote}.gh-resolved") or "base"
        yield from map(_name, local.urls(remote, pushing=False) if resolved == "base" else [resolved])


def _name(text: str) -> str:
    """From `owner/name`, `host/owner/name` or an address."""
    parts = plain_url(text).lower().split("/")
    return "/".join(parts[1:3] if len(parts) > 2 else parts)
