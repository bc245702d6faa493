"""However an update arrives or is cut short, the machine works, with the old policies or the new."""

import fcntl
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys

import pytest

from authz.agents.claude.policies import load_policies
from authz.agents.config import Config
from authz.agents.config_file import read_config
from authz.agents.current_policies import CurrentPolicies
from authz.deploy import manage
from authz.deploy.runtime import launcher
from authz.policy import upgrades
from authz.policy.deployed import COPIES, PolicySet
from chain.live.scenario import lay_out, machine_for
from chain.trace import Call
from tests.support.auditing import lastword
from tests.support.deploying import contents, deploy, ids, in_force, policy
from tests.support.scenarios import MANAGED

RUNTIME, POLICIES = "opt/lastword/runtime", "etc/claude-code/lastword/policies"
WAIVER = '[[waive]]\npolicy = "kept"\nreason = "For now."\n'
#: The second renames a file and withdraws a waiver.
RELEASES = {
    "one": {"team.cedar": policy("kept") + policy("one"), "policies.toml": WAIVER},
    "two": {"platform/all.cedar": policy("kept") + policy("two")},
}
EXPECTED = {"one": ["-kept", "one"], "two": ["kept", "two"]}
#: Kill a deployment at each of its steps, and race forty. Otherwise a few stand for all.
EVERY_STEP = bool(os.environ.get("LASTWORD_EVERY_STEP"))


@pytest.fixture
def given(tmp_path):
    lay_out(
        {"files": {f"/{r}/{n}": text for r, files in RELEASES.items() for n, text in files.items()}}, tmp_path
    )
    return lambda name: ("--policy", tmp_path / name)


@pytest.fixture
def bundle(tmp_path, given):
    (draft := tmp_path / "draft.json").write_text(json.dumps(MANAGED))

    def write(name, *options):
        lay_out({}, builder := tmp_path / "builder")
        out = tmp_path / "-".join(("bundle", name, *options))
        assert deploy(builder, "--managed", draft, *given(name), "--out", out, *options)["exit"] == 0
        return out

    return write


def copy(bundle, root):
    subprocess.run(["cp", "-a", f"{bundle}/.", root], check=True)


def versions(root):
    return sorted(os.listdir(root / RUNTIME / "versions"))


def litter(root):
    return list(root.rglob(".lastword*"))


def runtime(root, *words):
    return manage.main([*map(str, words), "--root", str(root)])


@pytest.mark.parametrize("seed", range(3 if EVERY_STEP else 1))
def test_at_no_moment_of_a_copy_or_of_copying_back_is_the_machine_open_or_locked(machine, bundle, seed):
    bundles, root = {name: bundle(name) for name in RELEASES}, machine()
    copy(bundles["one"], root)
    for name in ("two", "one"):
        files = sorted(path for path in bundles[name].rglob("*") if path.is_file())
        random.Random(seed).shuffle(files)
        for source in files:
            (file := root / source.relative_to(bundles[name])).parent.mkdir(parents=True, exist_ok=True)
            content = source.read_bytes()
            # A file of less than a page is written at once.
            for length in (
                0,
                *[len(content) // 2] * ("/versions/" in str(file) or file.name in COPIES),
                None,
            ):
                file.write_bytes(content[:length])
                chosen = launcher.choose(str(root / RUNTIME))
                assert (root / RUNTIME / "versions" / chosen / "lib/data").read_bytes() == b"first"
                assert read_config(f"/{RUNTIME}/config.json", machine_for({}, root).files.read).managed
                if file.name in COPIES:
                    assert in_force(root) in EXPECTED.values()
        assert in_force(root) == EXPECTED[name]
        assert [launcher.choose(str(root / RUNTIME))] == versions(bundles[name])


def test_copying_a_bundle_over_itself_never_overwrites_a_program_that_runs(machine, bundle):
    copy(first := bundle("one"), root := machine())
    with next(root.glob(f"{RUNTIME}/versions/*/python/bin/python")).open("rb") as running:
        copy(first, root)
        assert not os.path.samestat(os.fstat(running.fileno()), os.stat(running.name))


def test_rsync_can_tell_two_sets_apart_that_were_written_in_one_second():
    sizes = {len(PolicySet({"a.cedar": policy(name).encode()}).to_bytes()) for name in ("aaa", "bbb")}
    assert len(sizes) == 2


@pytest.mark.parametrize("ship", ["copy", "install", "apply"])
def test_policies_alone_replace_the_set_and_nothing_else(machine, bundle, given, ship):
    copy(bundle("one"), root := machine())
    before, alone = contents(root / RUNTIME), bundle("two", "--policies-only")
    assert not (alone / RUNTIME).exists()
    if ship == "copy":
        copy(alone, root)
    elif ship == "install":
        assert runtime(root, "install", alone) == 0
    else:
        assert deploy(root, "--policies-only", *given("two"), "--apply")["status"] == "applied"
    assert (in_force(root), contents(root / RUNTIME)) == (EXPECTED["two"], before)


def test_policies_alone_need_a_runtime_that_loads_them(machine, bundle, given, capsys):
    root = machine()
    assert ids(deploy(root, "--policies-only", *given("two"), "--apply")["refusals"]) == ["no-runtime"]
    copy(bundle("one"), root)
    alone = bundle("two", "--policies-only")
    for name in COPIES:
        (alone / POLICIES / name).write_bytes(PolicySet({"a.cedar": b"newer ("}).to_bytes())
    assert (runtime(root, "install", alone), in_force(root)) == (1, EXPECTED["one"])
    assert "policy-unloadable" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"own.cedar": policy("own")}, ["-kept", "one", "own"]),
        ({"team.cedar": policy("own")}, ["-kept", "one", "own"]),
        ({"team.cedar": RELEASES["one"]["team.cedar"]}, ["-kept", "one"]),
        ({"own.cedar": policy("one")}, ["-kept", "one", "one"]),
        ({"policies.toml": WAIVER.replace("kept", "one")}, ["-kept", "-one"]),
    ],
)
def test_policies_placed_by_hand_keep_working_beside_any_bundle(machine, bundle, files, expected):
    root = machine(files={f"/{POLICIES}/{name}": text for name, text in files.items()})
    copy(bundle("one"), root)
    assert in_force(root) == expected


def test_diff_reads_a_deployed_set_in_its_folder_and_in_a_snapshot(machine, given, tmp_path, capsys):
    token = "ghp_" + "a1B2c3" * 6
    (tmp_path / "one/secret.cedar").write_text(policy("secret").replace("No.", f"In /home/dev, {token}"))
    deploy(root := machine(), "--apply", *given("one"))
    lastword(capsys, "snapshot", "--root", root, "--out", first := tmp_path / "first.json")
    assert token not in first.read_text()
    assert "`one`" in lastword(capsys, "diff", root / POLICIES, tmp_path / "two")[1]
    deploy(root, "--apply", *given("two"))
    lastword(capsys, "snapshot", "--root", root, "--out", second := tmp_path / "second.json")
    assert "`one`" in lastword(capsys, "diff", first, second)[1]


def test_a_set_that_is_damaged_twice_denies_and_is_repaired_by_the_command_named(machine, given):
    deploy(root := machine(), "--apply", *given("one"))
    for name in COPIES:
        assert in_force(root) == EXPECTED["one"]
        (file := root / POLICIES / name).write_text(file.read_text().replace("For now", "For ever"))
    (vote,) = load_policies(machine_for({}, root), keep_broken=True).votes(Call("Bash", {"command": "ls"}))
    assert vote.decision == "deny" and "deploy --policies-only --policy PATH --apply" in vote.reason
    assert deploy(root, "--policies-only", "--apply", *given("two"))["exit"] == 0
    assert in_force(root) == EXPECTED["two"]


@pytest.mark.parametrize(("with_runtime", "is_running"), [(True, True), (True, False), (False, True)])
def test_an_older_runtime_keeps_its_policies_while_a_newer_ones_are_in_place(
    machine, bundle, monkeypatch, with_runtime, is_running
):
    copy(bundle("one"), root := machine())
    current = CurrentPolicies.deployed(machine_for({}, root), Config(managed=True, baseline=False))
    if is_running:
        current.now()
    else:
        monkeypatch.setattr(upgrades, "_VERSION", root / RUNTIME / "versions" / versions(root)[0])

    def after_arrival_of(content):
        for name in COPIES:
            (root / POLICIES / name).write_bytes(PolicySet({"a.cedar": content}, with_runtime).to_bytes())
        layer = current.now().layers[-1]
        return "broken" if layer.errors else [each.id for each in layer.policies]

    assert after_arrival_of(b"newer (") == (["kept", "one"] if with_runtime else "broken")
    assert after_arrival_of(policy("later").encode()) == ["later"]


def test_a_version_stays_while_it_runs_and_its_seat_goes_back_to_it(machine, small_runtime):
    deploy(root := machine(), "--apply")
    (old,) = versions(root)
    with (root / RUNTIME / "versions" / old / "manifest").open() as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        small_runtime["lib/data"] = b"second"
        deploy(root, "--apply")
        (new,) = set(versions(root)) - {old}
        assert [launcher.choose(str(root / RUNTIME), prefix) for prefix in ("", old, "other")] == [
            new,
            old,
            new,
        ]
    assert deploy(root, "--apply")["status"] == "unchanged"
    assert versions(root) == [new]


def test_the_start_script_passes_over_a_version_that_cannot_run(machine, small_runtime, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/of/the/session")
    deploy(root := machine(), "--apply")
    (root / RUNTIME / "versions/0/python/bin").mkdir(parents=True)
    (root / RUNTIME / "current").write_text("0")
    command = [root / RUNTIME / "lastword-runtime", "run", "", "timeit", "-n1", "-r1"]
    printed = subprocess.check_output(
        [*command, "import os; print(os.environ['LD_LIBRARY_PATH'])"], text=True
    )
    assert printed.startswith("/of/the/session\n")


def in_child(job, *, killed_at=None, by=signal.SIGKILL):
    """Start `job` in a process that gets a signal just before its nth change to a file."""
    if pid := os.fork():
        return pid
    steps, changes = (
        itertools.count(),
        ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link", "os.chmod"),
    )
    # Planning writes only scratch files, and is killed once.
    state = {"is_writing": False}

    def count(event, args):
        state["is_writing"] |= event in ("os.chmod", "os.rename")
        if event in changes and (state["is_writing"] or not killed_at) and next(steps) == killed_at:
            os.kill(os.getpid(), by)

    status = 99
    try:
        sys.addaudithook(count)
        status = job()["exit"]
    finally:
        os._exit(status)


def works(root, *allowed):
    """Whether the machine is bare, if that is allowed, or sound with one of these sets of policies."""
    if not (root / "etc/claude-code/managed-settings.d/00-lastword.json").exists():
        return None in allowed
    return runtime(root, "status") == 0 and in_force(root) in [EXPECTED.get(name) for name in allowed]


@pytest.mark.parametrize(
    ("step", "stride", "by"),
    [
        ("install", 23, signal.SIGKILL),
        ("upgrade", 11, signal.SIGKILL),
        ("remove", 13, signal.SIGKILL),
        ("upgrade", 19, signal.SIGTERM),
    ],
)
def test_a_killed_deployment_leaves_a_working_machine_and_the_next_no_litter(
    machine, given, small_runtime, tmp_path, step, stride, by
):
    start = machine(managed=MANAGED)
    deploy(start, *["--apply"] * (step != "install"), *given("one"))
    small_runtime["lib/data"] = b"second"
    options = ["--remove"] if step == "remove" else ["--apply", *given("two")]
    allowed = {"install": (None, "two"), "upgrade": ("one", "two"), "remove": ("one", None)}[step]
    for nth in itertools.count(0, 1 if EVERY_STEP else stride):
        shutil.copytree(start, root := tmp_path / f"killed-{nth}")
        if not os.waitpid(in_child(lambda: deploy(root, *options), killed_at=nth, by=by), 0)[1]:
            break
        assert works(root, *allowed), nth
        assert deploy(root, *options)["exit"] == 0
        assert (works(root, allowed[1]), litter(root)) == (True, []), nth
        assert not (root / RUNTIME).exists() if step == "remove" else len(versions(root)) == 1
    assert nth > 15


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_bundle_leaves_no_litter_once_it_is_written_again(machine, tmp_path, by):
    root, (out, other) = machine(), (tmp_path / "bundles" / name for name in ("a", "b"))
    for folder in (other, out):
        assert os.waitpid(in_child(lambda at=folder: deploy(root, "--out", at), killed_at=3, by=by), 0)[1]
    assert bool(litter(tmp_path)) == (by == signal.SIGKILL)
    assert deploy(root, "--out", out)["exit"] == 0
    # That could be the work of a process that still runs.
    assert bool(litter(tmp_path)) == (by == signal.SIGKILL)
    assert (deploy(root, "--out", other)["exit"], litter(tmp_path)) == (0, [])


def test_racing_deployments_leave_one_of_them_whole(machine, given, small_runtime):
    deploy(root := machine(managed=MANAGED))
    for number in range(10 if EVERY_STEP else 1):
        children = []
        for name in ("one", "two", "one", "two"):
            small_runtime["lib/data"] = f"{name} {number}".encode()
            children.append(in_child(lambda name=name: deploy(root, "--apply", *given(name))))
        assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4
        (data,) = root.glob(f"{RUNTIME}/versions/*/lib/data")
        assert (works(root, data.read_text().split()[0]), litter(root)) == (True, [])
