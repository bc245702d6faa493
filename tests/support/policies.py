"""A machine under a temporary folder, and short ways to give it policies."""

import json

from authz.agents.claude.policies import load_policies
from authz.cli.main import main
from chain.machine import Machine
from chain.versions import NEWEST

HOME = "/home/dev"
PROJECT = f"{HOME}/project"
FOLDERS = {
    "managed": "/etc/claude-code/lastword/policies",
    "user": f"{HOME}/.claude/lastword/policies",
    "project": f"{PROJECT}/.claude/lastword/policies",
}


def forbid(action, condition="true", name="p", notes=""):
    """A policy's text. `action` may be None for every action."""
    scope = f'action == Action::"{action}"' if action else "action"
    head = f'@id("{name}") @reason("Do not.") {notes}'
    return f"{head}\nforbid (principal, {scope}, resource) when {{ {condition} }};\n"


def no_program(program, notes=""):
    return forbid("run", f'resource.name == "{program}"', f"no-{program}", notes)


def waive(policy, **reach):
    lines = (
        f"{key} = {json.dumps(value)}\n"
        for key, value in {"policy": policy, "reason": "agreed", **reach}.items()
    )
    return "[[waive]]\n" + "".join(lines)


def said(votes):
    return {vote.source: vote.decision for vote in votes}


class Site:
    """One machine's files."""

    def __init__(self, root):
        self.root = root
        self.path(PROJECT).mkdir(parents=True)
        self.options = ["--root", str(root), "--home", HOME, "--claude-version", str(NEWEST)]

    def path(self, name):
        return self.root / name.lstrip("/")

    def write(self, name, content=""):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def layer(self, layer, cedar=None, toml=None):
        for name, content in (("rules.cedar", cedar), ("policies.toml", toml)):
            if content is not None:
                self.write(f"{FOLDERS[layer]}/{name}", content)

    def machine(self, **options):
        return Machine.describe(**{"root": self.root, "home": HOME, "project": PROJECT, **options})

    def load(self, *texts, baseline=False, **options):
        """The machine's policies, with these given as by --policy."""
        paths = [self.write("/given.cedar", "".join(texts))] if texts else []
        return load_policies(self.machine(**options), paths, baseline)

    def lastword(self, capsys, *words):
        """The exit status, output and error output of a command on this machine."""
        status = main([*map(str, words), *self.options])
        return status, *capsys.readouterr()
