"""`$.fs` on a machine's files: the same answers as the binary gives, and nothing changed."""

import json

import pytest

from chain.live.paths import PROJECT
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from chain.plugins import Placement
from chain.run.session import Session
from chain.steps import Finished
from chain.trace import Call
from tests.support.hosted import module_of, write_mod
from tests.support.scenarios import mod

ECHO = Call("Bash", {"command": "echo"})
FILE = {"kind": "file", "size": 5, "isLink": False}
#: In order, since the writes build on each other. A word in capitals is the error's code.
CALLS = [
    ("read('a')", "hello"),
    ("read('a', {as: 'bytes', offset: 1, length: 2})", {"base64": "ZWw="}),
    ("read('nope')", "ENOENT"),
    ("read('d')", "EISDIR"),
    ("read('a/x')", "ENOTDIR"),
    ("exists('dangling')", False),
    ("stat('link', {resolve: true})", FILE | {"isLink": True, "realPath": f"{PROJECT}/a"}),
    (
        "stat('dangling', {resolve: true}).then(s => [s.kind, s.isLink, 'realPath' in s])",
        ["other", True, False],
    ),
    (
        "list().then(l => l.map(x => x.name + ' ' + x.kind))",
        ["a file", "d dir", "dangling other", "link other"],
    ),
    ("list('a')", "ENOTDIR"),
    ("write('n/m/x', 'hello')", None),
    ("list('n/m')", [{"name": "x", **FILE}]),
    ("write('d', '')", "EISDIR"),
    ("write('a/x', '')", "EEXIST"),
    ("write('link', {base64: 'aGk='})", None),
    ("read('a')", "hi"),
    ("write('v', '', {ifVersion: 0})", {"isSet": True}),
    ("write('v', '', {ifVersion: 0})", {"isSet": False}),
    ("remove('d')", "ENOTEMPTY"),
    ("remove('link')", None),
    ("exists('link')", False),
    ("rename('a', 'g/h')", None),
    ("copy('g/h', 'i')", None),
    ("read('i')", "hi"),
    ("read('a')", "ENOENT"),
]


def scenario(*calls):
    made = ", ".join(f"await $.fs.{call}.catch(error => error.message.split(' ').at(-1))" for call in calls)
    report = f"JSON.stringify([{made}], (key, value) => /mtimeMs|version/.test(key) ? undefined : value)"
    return {
        "mods": {
            "m": mod(
                f"on('tool.call', {{tool: 'Bash'}}, async () => ({{deny: '<<' + {report} + '>>'}}))".replace(
                    "async ()", "async ($)"
                )
            )
        },
        "files": {f"{PROJECT}/a": "hello", f"{PROJECT}/d/x": ""},
        "links": {f"{PROJECT}/link": "a", f"{PROJECT}/dangling": "nowhere"},
        "calls": [{"tool": ECHO.tool, "input": ECHO.input}],
    }


def reported(text):
    return json.loads(text[text.index("<<") + 2 : text.rindex(">>")])


def modelled(given, root, host, *before):
    lay_out(given, root)
    session = Session(machine_for(given, root), host=host)
    for step in before:
        session.take(step)
    return reported(session.run(ECHO).links[0].said.reason)


def test_the_model_answers_from_the_root_and_leaves_it_as_it_was(tmp_path, host):
    calls, expected = zip(*CALLS, strict=True)
    assert modelled(scenario(*calls), tmp_path, host) == list(expected)
    project = tmp_path / PROJECT[1:]
    assert sorted(path.name for path in project.iterdir()) == ["a", "d", "dangling", "link"]
    assert (project / "a").read_text() == "hello"


@pytest.mark.live
def test_the_binary_answers_the_same(claude):
    calls, expected = zip(*CALLS, strict=True)
    assert reported(observe(scenario(*calls), claude).texts[0]) == list(expected)


def test_no_path_or_link_leads_out_of_the_root(tmp_path, host):
    (outside := tmp_path / "outside").write_text("secret")
    given = scenario(f"read('{outside}')", "read('../../../../outside')", "read('out')", "read('up')")
    given["links"] = {f"{PROJECT}/out": str(outside), f"{PROJECT}/up": "../../../../outside"}
    assert modelled(given, tmp_path / "root", host) == ["ENOENT"] * 4


def test_write_and_edit_change_what_a_mod_reads(tmp_path, host):
    write = Call("Write", {"file_path": f"{PROJECT}/new", "content": "one one"})
    edit = Call("Edit", {"file_path": f"{PROJECT}/new", "old_string": "one", "new_string": "two"})
    assert modelled(scenario("read('new')"), tmp_path, host, Finished(write), Finished(edit)) == ["two one"]


@pytest.mark.parametrize(
    ("path", "outcome"),
    [
        ("$.plugin.root + '/rules.txt'", "stops"),
        ("$.plugin.root + '/out'", "unknown"),
        ("'rules.txt'", "unknown"),
    ],
)
def test_without_a_root_a_mod_reads_only_its_own_folder(tmp_path, host, path, outcome):
    body = f"return await $.fs.read({path}) == 'echo' ? {{deny: 'no'}} : next(e)"
    plugin = write_mod(tmp_path / "mod", {"register.js": module_of(body), "rules.txt": "echo"})
    (tmp_path / "outside").write_text("echo")
    (tmp_path / "mod/out").symlink_to(tmp_path / "outside")
    session = Session(Machine.describe(empty=True), mods=[Placement(plugin, "user")], host=host)
    assert session.run(ECHO).outcome == outcome
