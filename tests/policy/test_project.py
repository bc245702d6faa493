import subprocess

import pytest

from authz.policy import SessionFacts
from chain.trace import Call
from tests.support.policies import HOME, PROJECT, forbid, said, waive

NO_DB = forbid("write", 'resource in Path::"./db"')
INSIDE, BESIDE = f"{PROJECT}/.claude/worktrees/w", f"{HOME}/beside"


@pytest.fixture
def repository(site):
    def git(*words):
        options = ["-c", "user.name=a", "-c", "user.email=a@example.test", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *options, *words], cwd=site.path(PROJECT), check=True, capture_output=True)

    def add_worktree(folder):
        git("worktree", "add", "--detach", site.path(folder))
        for file in (site.path(f"{folder}/.git"), *site.path(PROJECT).glob(".git/worktrees/*/gitdir")):
            file.write_text(file.read_text().replace(str(site.root), ""))

    site.write(f"{PROJECT}/app/a")
    git("init")
    git("commit", "--allow-empty", "-m", "first")
    return add_worktree


def denied(policies, *paths):
    calls = (Call("Write", {"file_path": path}) for path in paths)
    return ["deny" in said(policies.votes(call, SessionFacts())).values() for call in calls]


@pytest.mark.parametrize("layer", ["managed", "project"])
@pytest.mark.parametrize("start", [PROJECT, f"{PROJECT}/app", INSIDE, BESIDE])
def test_a_path_is_the_same_in_each_checkout_wherever_the_session_starts(site, repository, layer, start):
    repository(INSIDE)
    repository(BESIDE)
    site.layer(layer, NO_DB, waive("p", path="./db/seeds"))
    policies = site.load(project=start)
    for top in (PROJECT, INSIDE, BESIDE):
        assert denied(policies, f"{top}/db/x", f"{top}/db/seeds/x", f"{top}/src/x") == [True, False, False]


def test_a_new_worktree_is_noticed(site, repository):
    policies = site.load(NO_DB)
    assert not policies.stale()
    repository(INSIDE)
    assert policies.stale()


def test_starting_in_a_subfolder_loosens_nothing(site, repository):
    paths = (f"{PROJECT}/app/db/x", f"{PROJECT}/src/x")
    assert denied(site.load(NO_DB, project=f"{PROJECT}/app"), *paths) == [True, False]
    confined = forbid("write", '!(resource in Path::".")')
    assert denied(site.load(confined, project=f"{PROJECT}/app"), *paths) == [False, True]


def test_an_exception_follows_a_worktree_but_not_a_forged_one(site, repository):
    repository(BESIDE)
    site.write(f"{PROJECT}/.git/worktrees/forged/gitdir", f"{HOME}/.ssh/.git")
    policies = site.load(forbid("write", '!(resource in Path::".")'))
    assert denied(policies, f"{BESIDE}/x", f"{HOME}/.ssh/x") == [False, True]


def test_a_repository_of_dotfiles_is_not_the_project(site):
    site.write(f"{HOME}/.git/HEAD")
    assert denied(site.load(NO_DB), f"{HOME}/db/x", f"{PROJECT}/db/x") == [False, True]
