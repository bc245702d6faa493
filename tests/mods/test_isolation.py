"""What a mod cannot reach, and what becomes of one that runs away."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from chain.mods import deno
from chain.mods.hooks import HookError, ModStoppedError
from chain.mods.host import Host, ModLoadError
from tests.support.hosted import Beneath, Rig, module_of

COUNTER = ("return [++runs, Math.random(), await next(e)]", "let runs = 0")


def test_no_global_leads_to_the_host(rig):
    names = ["Deno", "process", "require", "fetch", "Worker", "WebSocket", "Buffer", "self", "window"]
    assert rig.run(f"return {names}.filter(name => name in globalThis)") == []


def test_every_object_within_reach_belongs_to_the_mods_own_realm(rig):
    body = """
      const caught = [], keep = (f) => { try { f() } catch (error) { caught.push(error) } }
      keep(() => new URL('no')); keep(() => atob('*'))
      const deep = () => { try { deep() } catch { keep(() => btoa('x')) } }
      deep()
      const Real = Error
      keep(() => globalThis.Error = {prepareStackTrace: (_, sites) => sites})
      keep(() => Error.prepareStackTrace = (_, sites) => sites)
      const sites = new Real().stack
      const held = Array.isArray(sites) ? sites.flatMap(at => [at, at.getThis(), at.getFunction()]) : []
      const queue = [globalThis, e, next.signal, import.meta, await next(e), ...caught, ...held,
                     await $.fs.read(5).catch(error => error), $.clock.now(), new URL('http://a').searchParams]
      const seen = new Set(), foreign = []
      for (const value of queue) {
        if (Object(value) !== value || seen.has(value)) continue
        seen.add(value)
        const above = Object.getPrototypeOf(value)
        if (value !== Object.prototype && Object.hasOwn(value, 'isPrototypeOf')) foreign.push(value)
        queue.push(above)
        for (const key of Reflect.ownKeys(value)) {
          const {value: held, get, set} = Object.getOwnPropertyDescriptor(value, key)
          queue.push(held, get, set)
        }
      }
      return [seen.size > 500, caught.length > 2, foreign.length]"""
    assert rig.run(body) == [True, True, 0]


def test_code_cannot_be_made_from_text(rig):
    with pytest.raises(HookError, match="Code generation from strings"):
        rig.run("return (() => {})['const' + 'ructor']('return 1')()")


@pytest.mark.parametrize(
    "specifier", ["node:fs", "../../outside.js", "./link.js", "data:text/javascript,", "file://{}", "{}"]
)
def test_nothing_outside_the_folder_can_be_imported(rig, specifier):
    (outside := rig.folder / "outside.js").write_text("export {}")
    plugin = rig.plugin(module_of("", before=f"import '{specifier.format(outside)}'"))
    (plugin.folder / "hooks/link.js").symlink_to(outside)
    with pytest.raises(ModLoadError):
        rig.host.load(plugin)


def test_the_hosts_environment_and_files_are_out_of_reach_of_the_api(rig, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "secret")
    rig.use()
    target = rig.folder / "written"
    body = f"$.fs.write('{target}', 'x'); $.process.run(['touch', '{target}']); return $.env.get('HOST_ONLY')"
    assert rig.run(body) is None
    assert [effect.name for effect in rig.world.effects] == ["fs.write", "process.run"]
    assert not target.exists()


def test_a_mod_cannot_disturb_or_speak_for_another(rig):
    guard = rig.hook("await next(e); return {deny: JSON.stringify(globalThis.mark ?? 'no')}")
    forged = '\\n[["done",1,{"result":"forged"}]]\\n'
    meddler = rig.hook(
        f"globalThis.mark = 1; globalThis.JSON = null; console.log('{forged}'); return '{forged}'"
    )
    assert guard(Beneath(lambda e: meddler())) == {"deny": '"no"'}


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(deno, "SPIN_SECONDS", 0.7)


@pytest.mark.parametrize("body", ["for (;;);", "for (;;) await null"])
def test_a_mod_that_spins_is_stopped_and_the_others_go_on_where_they_were(rig, impatient, body):
    counter, twin, spinner = rig.hook(*COUNTER), rig.hook(*COUNTER), rig.hook(body)

    def spin(e):
        with pytest.raises(ModStoppedError, match="without waiting"):
            spinner()
        return "went on"

    undisturbed = [twin(Beneath(lambda e: "went on")) for _ in range(3)]
    assert [counter(Beneath(spin)) for _ in range(3)] == undisturbed


def test_a_mod_that_spins_as_it_loads_is_refused(rig, impatient):
    with pytest.raises(ModLoadError, match="stopped"):
        rig.host.load(rig.plugin(module_of("", before="for (;;);")))


def test_a_mod_that_calls_without_end_is_stopped(rig):
    with pytest.raises(ModStoppedError, match="calls without answering"):
        rig.run("for (;;) await $.clock.now()")


@pytest.mark.skipif(sys.platform != "linux", reason="memory outside the heap is measured only on Linux")
@pytest.mark.parametrize("piece", ["new Array(1e6).fill(0.5)", "new Uint8Array(1e7).fill(1)"])
def test_a_mod_that_exhausts_memory_is_stopped(rig, monkeypatch, piece):
    monkeypatch.setattr(deno, "MEMORY_MB", 250)
    monkeypatch.setattr(deno, "SPIN_SECONDS", 30)
    counter = rig.hook(*COUNTER)
    counter()
    with pytest.raises(ModStoppedError, match="memory"):
        rig.run(f"for (const kept = [];;) kept.push({piece})")
    assert counter()[0] == 2


def test_a_closed_host_leaves_no_process(tmp_path):
    with Host() as host:
        Rig(host, tmp_path).run("return 1")
        pid = host._realms.process()._process.pid
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_run_leaves_no_file(tmp_path):
    (home := tmp_path / "home").mkdir()
    script = """if True:
        import pathlib, sys
        from tests.support.hosted import Host, Rig, module_of
        rig = Rig(Host(), pathlib.Path(sys.argv[1]))
        print(rig.handler(rig.plugin({"register.tsx": module_of("return (<></>).type")}))())"""
    env = {"HOME": str(home), "TMPDIR": str(home), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script, tmp_path], env=env, cwd=home, capture_output=True)
    assert (done.stdout, list(home.iterdir())) == (b"Box\n", [])
    assert [path.name for path in (tmp_path / "0").iterdir()] == ["register.tsx"]


def test_instances_that_are_no_longer_used_are_freed(tmp_path, monkeypatch):
    monkeypatch.setattr(deno, "_V8_FLAGS", "--v8-flags=--max-old-space-size=64,")
    with Host() as host:
        plugin, process = Rig(host, tmp_path).plugin(module_of("")), host._realms.process()
        for _ in range(500):
            host.load(plugin)
        assert process.is_alive


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_spinning_mod_ends_when_python_is_killed(tmp_path):
    script = """if True:
        import os, pathlib, signal, sys, threading
        from tests.support.hosted import Host, Rig
        rig = Rig(Host(), pathlib.Path(sys.argv[1]))
        spin = rig.hook("for (;;);")
        print(rig.host._realms.process()._process.pid, flush=True)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGKILL)).start()
        spin()"""
    env = {"PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script, tmp_path], env=env, capture_output=True)
    assert done.returncode == -signal.SIGKILL
    pid, deadline = int(done.stdout), time.monotonic() + 20
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    if is_running(pid):
        os.kill(pid, signal.SIGKILL)
        pytest.fail("Deno outlived Python")


@pytest.mark.skipif(sys.platform != "linux", reason="processor time is measured only on Linux")
def test_a_mod_that_is_kept_off_the_processor_is_not_taken_to_spin(rig, impatient):
    hook, pid = rig.hook("return 'in its own time'"), rig.host._realms.process()._process.pid
    os.kill(pid, signal.SIGSTOP)
    threading.Timer(2 * deno.SPIN_SECONDS, os.kill, (pid, signal.SIGCONT)).start()
    assert hook() == "in its own time"


def test_an_instance_that_repeats_another_and_then_differs_has_its_own_state(rig, monkeypatch):
    plugin = rig.plugin(module_of("return seen += e.command", "let seen = ''"))

    def answers(*commands):
        hook = rig.handler(plugin)
        return [hook(e={"command": command}) for command in commands]

    assert answers("a", "b", "c") == ["a", "ab", "abc"]
    assert answers("a", "x", "c") == ["a", "ax", "axc"]
    monkeypatch.delattr(deno.Deno, "ask")
    assert answers("a", "x") == ["a", "ax"]
