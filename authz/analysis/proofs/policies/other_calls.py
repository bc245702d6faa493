"""Commands, URLs, subagents and tool calls that may fit a model."""

import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, product

from authz.analysis.calls import bash
from authz.analysis.proofs.formulas import Flag
from authz.analysis.proofs.model_values import first, members, regex_samples
from authz.analysis.proofs.policies.claims import SUBCOMMAND, UNKNOWN
from authz.analysis.proofs.policies.comparison import Lead
from authz.analysis.proofs.solver import Model
from authz.analysis.search.seeds import Seeds, calls_with
from chain.tools import SHAPES
from chain.trace import Call, Json

_TARGETS = {
    "kube-context": ("", "--context {}"),
    "kube-namespace": ("", "--namespace {}"),
    "aws-profile": ("AWS_PROFILE={}", ""),
    "azure-subscription": ("", "--subscription {}"),
    "gcloud-project": ("", "--project {}"),
    "terraform-workspace": ("TF_WORKSPACE={}", ""),
    "docker-context": ("DOCKER_CONTEXT={}", ""),
    "docker-host": ("DOCKER_HOST={}", ""),
    "db-host": ("", "-h {}"),
    "git-branch": ("", "origin {}"),
    "git-remote": ("", "{} main"),
    "git-url": ("", "{} main"),
    "github-repo": ("", "--repo {}"),
}
_PROGRAM_FOR = {
    "kube": "kubectl apply",
    "aws": "aws s3 ls",
    "azure": "az vm list",
    "gcloud": "gcloud info",
    "terraform": "terraform plan",
    "docker": "docker ps",
    "db": "psql",
    "git": "git push",
    "github": "gh pr list",
}
_STATEMENTS = {
    "drop": "DROP TABLE {}",
    "truncate": "TRUNCATE {}",
    "delete": "DELETE FROM {} WHERE id = 1",
    "delete-all": "DELETE FROM {}",
    "update": "UPDATE {} SET a = 1 WHERE id = 1",
    "update-all": "UPDATE {} SET a = 1",
    "insert": "INSERT INTO {} VALUES (1)",
    "alter": "ALTER TABLE {} ADD a int",
    "drop-column": "ALTER TABLE {} DROP COLUMN a",
    "create": "CREATE TABLE {} (a int)",
    "grant": "GRANT ALL ON {} TO a",
    "select": "SELECT * FROM {}",
}


def adapted(call: Call, model: Model, folder: str) -> Call:
    """A command, moved to the folder, the machine and the shell tool that the model has."""
    if call.tool != "Bash" or "command" not in call.input:
        return call
    command = call.input["command"]
    command = f"cd {shlex.quote('/' + folder.lstrip('/'))} && {command}" if folder else command
    command = f"ssh build {shlex.quote(command)}" if model.holds(Flag("context.remote")) else command
    avoids_bash = any(
        atom[:] == ("context.tool", ("Bash",)) and not value for atom, value in model.literals.items()
    )
    return (
        Call("Monitor", {"command": command, "description": "Watch"})
        if avoids_bash
        else call._replace(input={**call.input, "command": command})
    )


def other_calls(lead: Lead, examples: Iterable[str]) -> Iterator[Call]:
    model = lead.model
    if lead.case.resource == "Program":
        yield from map(bash, _commands(model, examples))
    elif lead.case.resource == "AgentType":
        call = calls_with("Agent", first(model, "resource.id", "general-purpose"), Seeds())[-1]
        chosen = [*model.spellings("context.foldedModel")[::-1], *model.spellings("context.model")]
        yield from (call._replace(input={**call.input, "model": name}) for name in chosen)
        yield call
    elif lead.case.resource == "Tool":
        yield from _tool_calls(model)
    else:
        local = ["localhost"] * model.holds(Flag("resource.local"))
        hosts = [
            *local,
            *model.spellings("resource.name"),
            *regex_samples(model),
            "example.com",
            "example.org",
        ]
        paths = model.spellings("resource.url") + regex_samples(model)
        urls = [url for url in paths if "://" in url]
        urls += [f"https://{host}/{path.lstrip('/')}" for host, path in product(hosts, ["", *paths])]
        for url in urls:
            yield calls_with("WebFetch", url, Seeds())[0]
            yield bash(f"{first(model, 'context.program', 'curl')} {shlex.quote(url)}")


def _commands(model: Model, examples: Iterable[str]) -> Iterator[str]:
    """Commands put together from the model, and then examples with its extra words."""
    pairs = [member.partition("=")[::2] for member in members(model, "resource.targets")]
    before = [
        f"{each} -s https://example.com |" if each == "curl" else f"{each} x |"
        for each in members(model, "resource.fedBy")
    ]
    before += [each.replace("*", "x") for each in members(model, "resource.env")]
    before += [
        f"{atom.name.rpartition(':')[2]}$(cat value)"
        for atom, value in model.literals.items()
        if value and atom.name.startswith(f"{UNKNOWN}resource.env")
    ]
    before += [_TARGETS[kind][0].format(value.replace("*", "x")) for kind, value in pairs if kind in _TARGETS]
    before += [
        {"ssh": "ssh build", "timeout": "timeout 5"}.get(each, each)
        for each in members(model, "resource.wrappers")
    ]
    after = [_TARGETS[kind][1].format(value.replace("*", "x")) for kind, value in pairs if kind in _TARGETS]
    after += [
        shlex.quote(each)
        for name in ("flags", "options", "operands")
        for each in members(model, f"resource.{name}")
    ]
    after += [f"-c {shlex.quote(sql)}" for sql in _sql(model)] + _recipients(model)
    usual = [_PROGRAM_FOR.get(kind.partition("-")[0], "") for kind, _ in pairs]
    usual += ["psql"] * bool(_sql(model)) + ["mail"] * bool(_recipients(model))
    names = [name or "$TOOL" for name in model.spellings("resource.name")]
    subcommands = model.spellings(SUBCOMMAND)
    lines = [
        *model.spellings("resource.line"),
        *model.spellings("resource.plainLine"),
        *regex_samples(model),
    ]
    programs = names or [each.split()[0] for each in usual if each] or ["git", "make"]
    heads = [f"{name} {words}" for name, words in product(programs, subcommands or ["", "run"])] + usual
    # A word that may be an option's value gives the subcommand a second reading.
    rivals = [
        text for name in model.texts if name.endswith(f":{SUBCOMMAND}") for text in model.spellings(name)
    ]
    bodies = chain(
        (f"{head} {line}" for head, line in product(heads, lines) if line.startswith(("-", " "))),
        (line for line in lines if not names or line.startswith(names[0])),
        (f"{head} {line}" for head, line in product(heads, lines)),
        heads,
        examples,
        (
            f"{name} --new {words} {rival}"
            for name, words, rival in product(programs, subcommands or ["run"], rivals)
        ),
    )
    for body in bodies:
        yield " ".join(" ".join((*before, body, *after)).split())


def _tool_calls(model: Model) -> Iterator[Call]:
    fields: dict[str, Json] = {}
    for atom, value in model.literals.items():
        if value and atom.name.startswith("resource.tag:"):
            fields[atom.name.removeprefix("resource.tag:").removeprefix("lower:")] = first(
                model, atom.name, "x"
            )
    fields |= dict(each.partition("=")[::2] for each in members(model, "resource.fields"))
    fields |= dict((*product(["sql"], _sql(model)), *product(["to"], _recipients(model))))
    for name in model.members:
        if name.startswith(("resource.matches:", "resource.mismatches:")):
            fields[name.partition(":")[2] or "text"] = next(iter(regex_samples(model, name)), "x")
    servers = model.spellings("resource.server") or ["server", ""]
    tools = [
        f"mcp__{server}__{name}" if server else name
        for server in servers
        for name in model.spellings("resource.name")
        or ["_".join(members(model, "resource.nameWords")) or "tool"]
    ]
    for tool in (*model.spellings("context.tool"), *tools, "Bash", "WebSearch"):
        usual = calls_with(tool, "x", Seeds())[0].input if tool in SHAPES else {}
        yield Call(tool, {**usual, **_nested(fields)})


def _nested(fields: dict[str, Json]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for path, value in fields.items():
        *parents, last = path.split(".")
        holder = found
        for name in parents:
            if not isinstance(holder.get(name), dict):
                holder[name] = {}
            holder = holder[name]
        holder[last] = value
    return found


def _sql(model: Model) -> list[str]:
    tables = members(model, "resource.tables")
    found = []
    for member in members(model, "resource.sql") or ["select"] * bool(tables):
        kind, _, table = member.partition("=")
        found.append(
            _STATEMENTS.get(kind, f"{kind.replace('-', ' ').upper()} {{}}").replace(
                "{}", table or (*tables, "users")[0]
            )
        )
    return ["; ".join(found)] if found else []


def _recipients(model: Model) -> list[str]:
    return [f"ann{each}" if each.startswith("@") else each for each in members(model, "resource.recipients")]
