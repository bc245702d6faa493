"""Paths that may fit a model, and calls that work on them."""

from collections.abc import Iterator
from itertools import islice

from authz.analysis.calls import bash
from authz.analysis.proofs.formulas import Flag
from authz.analysis.proofs.model_values import first, members, regex_samples, shell_word
from authz.analysis.proofs.policies.comparison import Lead
from authz.analysis.proofs.policies.places import BELOW, PATH
from authz.analysis.proofs.solver import Model
from authz.analysis.search.seeds import Seeds, calls_with
from chain.tools import TOOLS
from chain.trace import Call

#: A folder or a file for each member of `kinds`, `within` and `holds`.
_SAMPLE_PATHS = {
    "scratch": ["/tmp"],
    "cache": ["~/.cache"],
    "system": ["/etc/hosts", "/usr/share/x"],
    "startup": ["~/.bashrc", "./.git/hooks/pre-commit"],
    "git": ["./.git/config"],
    "credentials": ["~/.aws/credentials", "./server.key", "~/.ssh"],
    "agent-settings": ["./.codex/config.toml", "./.codex"],
    "outside": ["/data/x", "~/notes"],
    "unknown": ["$DIR"],
    "home": ["~", "~/.."],
    "project": [".", "./src"],
    "claude-settings": [
        "~/.claude/settings.json",
        "./.claude",
        "~",
        "/etc/claude-code",
        "~/.claude",
        "/etc",
        "/data/config",
    ],
    "mods": [
        "~/.claude/plugins/x",
        "~/.claude/plugins",
        "~/.claude",
        "/data/mods/plugins/x",
        "/data/mods",
        "/data/config",
    ],
    "lastword": ["/opt/lastword/x", "~/.claude/lastword", "/opt", "./.claude", "~/.pi"],
}
#: How each program is given a path, as `{}`.
_WRITERS = {
    "rm": ["rm {}", "rm -rf {}"],
    "mv": ["mv {} old", "mv new {}"],
    "cp": ["cp new {}", "cp -r new {}"],
    "touch": ["touch {}"],
    "tee": ["tee {}"],
    "chmod": ["chmod 777 {}", "chmod -R 777 {}"],
    "chown": ["chown dev {}", "chown -R dev {}"],
    "chgrp": ["chgrp dev {}", "chgrp -R dev {}"],
    "chattr": ["chattr +i {}", "chattr -R +i {}"],
    "chflags": ["chflags uchg {}", "chflags -R uchg {}"],
    "setfacl": ["setfacl -m u:dev:rwx {}", "setfacl -R -m u:dev:rwx {}"],
    "sed": ["sed -i s/a/b/ {}"],
    "git": ["git rm {}", "git checkout -- {}", "git rm -r {}"],
    "find": ["find {} -name '*.log' -delete"],
}
_READERS = {"cat": ["cat {}"], "grep": ["grep -r x {}", "grep x {}"], "cp": ["cp {} copy", "cp -r {} copy"]}


def paths_for(model: Model) -> Iterator[str]:
    own = model.spellings(PATH) + model.spellings("resource.name") + regex_samples(model)
    anchored = [
        name.removeprefix(BELOW)[0] + text
        for name in model.texts
        if name.startswith(BELOW)
        for text in model.spellings(name)
    ]
    anchored += [
        a + text
        for a, name in ((".", "fromProject"), ("~", "fromHome"))
        for text in model.spellings(f"resource.{name}")
    ]
    marks = (mark for name in ("within", "holds", "kinds") for mark in members(model, f"resource.{name}"))
    samples = [path for mark in marks for path in _SAMPLE_PATHS.get(mark, ())]
    names = [text.rpartition("/")[2] for text in own[:2]] or ["notes.txt"]
    anchors = dict.fromkeys(path[0] for path in anchored)
    found = [
        *(f"{anchor}/{text.lstrip('/')}" for anchor in anchors for text in own),
        *anchored,
        *(f"./{text.lstrip('/')}" for text in own),
        *own,
        *samples,
        *(f"{folder}/{name}" for folder in (*anchored, *samples, ".", "~", "/data") for name in names),
        *(f"{folder}/{text.lstrip('/')}" for folder in (*samples, "~", "/data") for text in own),
    ]
    yield from dict.fromkeys(path.removeprefix("./") or "." for path in found if path)


def file_calls(lead: Lead, path: str) -> Iterator[Call]:
    model = lead.model
    action = model.texts.get("context.does", lead.case.action)
    program, tool = first(model, "context.program", ""), first(model, "context.tool", "")
    word = path if "$" in path or path.endswith("/*") else shell_word(path)
    known = {"write": _WRITERS, "read": _READERS}.get(action, {"ls": ["ls {}"]})
    if program:
        yield from (bash(each.replace("{}", word)) for each in known.get(program, [f"{program} {{}}"]))
        return
    if not (model.holds(Flag("context.recursive")) or model.holds(Flag("context.deletes"))):
        for each in (
            [tool]
            if tool in TOOLS and tool != "Bash"
            else {"write": ["Write"], "read": ["Read"]}.get(action, ())
        ):
            yield from calls_with(each, path, Seeds())[-1 if each in ("Grep", "Glob") else 0 :][:1]
    for templates in islice(known.values(), 6):
        yield from (bash(each.replace("{}", word)) for each in templates)
    if action == "write" and "${found}" in path:
        yield bash(f"find {path.partition('${found}')[0] or '/data'} -name '*.txt' -delete")
