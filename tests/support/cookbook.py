"""The recipes of docs/guides/cookbook.md, on a machine with clusters and a repository."""

import re
from pathlib import Path

from tests.support.policies import HOME, PROJECT

PAGE = (Path(__file__).parents[2] / "docs/guides/cookbook.md").read_text(encoding="utf-8")
RECIPES = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])
FILES = {
    f"{HOME}/.kube/config": "current-context: dev\ncontexts: [{name: dev}, {name: eu-prod}]\n",
    f"{HOME}/live.yaml": "current-context: eu-prod\n",
    f"{PROJECT}/.git/HEAD": "ref: refs/heads/topic\n",
    f"{PROJECT}/.git/config": '[remote "origin"]\n\turl = git@github.com:acme/app.git\n',
    f"{PROJECT}/.git/refs/heads/main": "0" * 40,
    f"{PROJECT}/live/.terraform/environment": "production",
    f"{PROJECT}/pod.yaml": "kind: Pod\n",
    f"{PROJECT}/drop.sql": "DROP TABLE users;\n",
    f"{PROJECT}/report.sql": "SELECT 1; -- DROP TABLE users\n",
}


def blocks(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S))


def equip(site, text=PAGE):
    """Installs the recipes in `text` as the managed layer."""
    for name, content in FILES.items():
        site.write(name, content)
    tables = sorted(
        re.findall(r"^```toml\n(.*?)^```", text, re.M | re.S), key=lambda each: "[[waive]]" in each
    )
    first, heading, rest = "".join(tables).partition("[patterns]\n")
    site.layer("managed", blocks(text, "cedar"), first + heading + rest.replace("[patterns]\n", ""))
