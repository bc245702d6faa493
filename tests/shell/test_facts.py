import gc

import pytest

from chain.files import Files
from chain.shell import Access, Fetch, Watch, facts_of
from chain.shell.respell import mentions, respellings
from chain.shell.syntax import parse

HOME, PROJECT = "/home/dev", "/home/dev/project"


def facts(text, **more):
    return facts_of(text, cwd=PROJECT, home=HOME, **more)


def last(text, **more):
    return facts(text, **more).runs[-1]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "home/dev/project/src").mkdir(parents=True)
    (tmp_path / "data/deep").mkdir(parents=True)
    project = tmp_path / "home/dev/project"
    for name in ("a.py", "b.py", ".hidden.py"):
        (project / "src" / name).touch()
    (project / "link").symlink_to("/data/deep")
    (project / "loop").symlink_to("loop")
    return Files({"/": tmp_path})


def test_a_run_is_sorted_into_subcommand_flags_and_operands():
    run = last("/usr/bin/git -C app push -uf -o skip origin main")
    assert (run.program, run.subcommand, run.operands) == ("git", "push", ("origin", "main"))
    assert run.flags == {"-C", "-u", "--set-upstream", "-f", "--force", "-o", "--push-option"}
    assert run.options == {"-C=app", "-o=skip", "--push-option=skip"}


def test_a_program_that_the_data_does_not_list_still_has_flags_and_operands():
    run = last("tool -ab --level=3 x -- -y")
    assert run.flags == {"-a", "-b", "--level", "--"}
    assert (run.options, run.operands) == ({"--level=3"}, ("x", "-y"))


def test_wrappers_come_before_what_they_start():
    runs = facts("sudo ssh host 'timeout 5 make'").runs
    assert [(run.program, run.via, run.remote) for run in runs] == [
        ("sudo", (), False),
        ("ssh", ("sudo",), False),
        ("timeout", ("sudo", "ssh"), True),
        ("make", ("sudo", "ssh", "timeout"), True),
    ]


@pytest.mark.parametrize("text", ["a | b | c", "c $(a | b)", "x=$(a | b); c $x", "a | b > f; c < f"])
def test_what_feeds_a_program_is_followed(text):
    assert last(text).fed_by == {"a", "b"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd src; cat ../a ~/b", [("read", f"{PROJECT}/a"), ("read", f"{HOME}/b")]),
        ("make < in > out 2> /dev/null", [("read", f"{PROJECT}/in"), ("write", f"{PROJECT}/out")]),
        ("cp a /tmp/", [("read", f"{PROJECT}/a"), ("write", "/tmp/a")]),
        ("rm $dir/a", [("delete", "${dir}/a")]),
        ("rm src/*.py", [("delete", f"{PROJECT}/src/{name}.py") for name in "*ab"]),
        ("touch link/a", [("write", f"{PROJECT}/link/a"), ("write", "/data/deep/a")]),
        ("touch link/../a", [("write", f"{PROJECT}/a"), ("write", "/data/a")]),
        ("rm link", [("delete", f"{PROJECT}/link")]),
        ("touch loop/a", [("write", f"{PROJECT}/loop/a")]),
    ],
)
def test_paths_are_resolved(files, text, expected):
    assert last(text, files=files).accesses == tuple(Access(*each) for each in expected)


def test_a_folder_given_to_one_program_does_not_outlast_it():
    assert last("git -C /tmp status; env -C /tmp ls; rm a").accesses == (Access("delete", f"{PROJECT}/a"),)


def test_of_the_environment_only_folders_are_known():
    run = last("echo $TMPDIR $API_TOKEN", env={"TMPDIR": "/scratch", "API_TOKEN": "hunter2"})
    assert run.operands == ("/scratch", "${API_TOKEN}")


@pytest.mark.parametrize(
    ("text", "hosts"),
    [
        ("curl -H 'Host: other' HTTPS://user:pw@API.Example.test.:8443/a@b", {"api.example.test"}),
        ("curl example.test#@other.test", {"example.test"}),
        ("curl 'http://example.test\\@other.test'", {"?"}),
        ("curl http://[::1]:80/ $URL", {"::1", "?"}),
        ("curl --connect-to ::other.test: example.test", {"example.test", "?"}),
        ("curl file:///etc/hosts", set()),
        ("ssh -J jump -p 22 me@box", {"jump", "box"}),
        ("scp ./a:b me@box:c", {"box"}),
        ("git clone git@example.test:a/b.git", {"example.test"}),
        ("git push origin main:main", set()),
        ("echo > /dev/tcp/example.test/80", {"example.test"}),
    ],
)
def test_hosts(text, hosts):
    assert last(text).hosts == hosts


def test_a_fetch_keeps_its_url():
    assert last("wget -qO- https://example.test/a").fetches == (
        Fetch("example.test", "https://example.test/a"),
    )


def test_a_gap_says_what_was_not_understood():
    assert facts("ls\necho 'open").gaps == ("it cannot be parsed: no closing `'` on line 2",)


@pytest.mark.parametrize("text", ["git push -uf origin main", "rm -r -f ~", "kill -9 -1", "cd / && rm -rf *"])
def test_respellings_keep_the_facts_and_mentions_have_none_of_them(text):
    def deeds(command):
        runs = facts(command).runs
        traits = {trait for run in runs for trait in run.traits} & {"forces-push", "signals-group"}
        return traits | {access for run in runs for access in run.accesses if access.verb == "delete"}

    assert deeds(text)
    assert [each for each in respellings(text) if deeds(each.command) != deeds(text)] == []
    assert [each for each in mentions(text) if deeds(each.command)] == []


def test_respellings_change_only_flags_that_are_known():
    assert {"git push -f origin", "git push origin --force"} <= {
        each.command for each in respellings("git push --force origin")
    }
    assert not [each for each in respellings("tool -ab -o x") if each.kind.startswith("flag")]
    assert respellings("echo 'open") == []


def test_a_command_is_parsed_once_for_all_who_read_it():
    assert parse("ls -l | wc") is parse("ls -l | wc")


def test_the_collector_is_on_again_after_a_refusal():
    assert facts("$(" * 100).refusal
    assert gc.isenabled()


def test_only_the_watched_variables_are_kept():
    env = {"STAGE": "prod", "TOKEN": "hunter2", "PGHOST": "db.prod"}
    found = facts("psql -c $TOKEN", env=env, watch=Watch(frozenset({"STAGE"}), frozenset({"db-host"})))
    assert (found.runs[0].env, found.runs[0].targets) == ({"STAGE=prod"}, {"db-host=db.prod"})
    assert "hunter2" not in repr(found)
    assert "prod" not in repr(facts("psql", env=env))
