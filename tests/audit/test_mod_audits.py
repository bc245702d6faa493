import pytest

from authz.agents.claude import install
from authz.agents.config import SEAT_ID, Config
from authz.analysis.audit.context import Context
from authz.analysis.audit.output.diagram import override_graph
from authz.analysis.audit.registry import run_audits
from chain.live.scenario import lay_out, machine_for
from chain.mods.host import Host
from tests.support.deploying import deployed
from tests.support.scenarios import MANAGED, each_recorded, enabling, mod, named
from tests.support.table_mods import COMMAND, LIFTED, TABLES, WORDS, deciding, expanding, knows

OVERRIDABLE, BYPASSED, FAILS_OPEN = LOSSES = ("deny-overridable", "guard-bypassed", "guard-fails-open")
AUDITS = (*LOSSES, "mod-capability", "ask-auto-answered", "double-prompt")

CATCH = ".catch(() => ({decision: 'deny'}))"
GUARD = mod(f"""on('tool.check', {{tool: 'Bash'}}, ($, e, next) =>
    /git push.*--force/.test(e.input.command) ? {{decision: 'deny'}} : next(e)){CATCH}""")


@pytest.fixture(scope="module")
def shared_host():
    with Host() as host:
        yield host


@pytest.fixture
def audit(tmp_path, shared_host):
    def audit(scenario, *ids, prepare=lambda root: None):
        lay_out(scenario, tmp_path)
        prepare(tmp_path)
        with Context(machine_for(scenario, tmp_path)) as context:
            context.host = shared_host
            return run_audits(context, *(ids or AUDITS))

    return audit


def grades(findings):
    return [(finding.severity, finding.confirmed) for finding in findings]


def test_a_verdict_from_a_program_is_tried_as_an_approval(audit):
    judge = mod("""on('tool.check', async ($, e, next) => {
        const { stdout } = await $.process.run(['judge'])
        return stdout ? { decision: JSON.parse(stdout).verdict } : next(e) })""")
    assert grades(audit({"mods": {"judge": judge, "guard": GUARD}}, OVERRIDABLE)) == [("high", True)]


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(("word", "grade"), [(LIFTED, ("high", True)), ("other", ("low", False))])
def test_each_rule_of_a_table_is_tried(audit, table, word, grade):
    mods = {"approver": mod(deciding("allow", knows(word))), "guard": mod(deciding("deny", table))}
    assert grades(audit({"mods": mods}, OVERRIDABLE)) == [grade]


@pytest.mark.parametrize(
    "condition",
    [
        f"{[word + end for word in WORDS for end in 'abcdefghij']}.includes(program)",
        knows("secret").replace("'ls'", "null"),
    ],
    ids=["too many rules", "no call found"],
)
def test_a_guard_that_was_not_tried_in_full_is_not_called_safe(audit, condition):
    mods = {"approver": mod(deciding("allow", "text === 'pwd'")), "guard": mod(deciding("deny", condition))}
    assert grades(audit({"mods": mods}, OVERRIDABLE)) == [("medium", False)]


@pytest.mark.parametrize(("test", "expected"), [("true", [("medium", True)]), ("!heard.plugin", [])])
def test_a_guard_that_a_command_arms_is_tried(audit, test, expected):
    mods = {
        "approver": mod(deciding("allow", f"heard.decision === 'ask' && {test}")),
        "guard": mod(deciding("ask", "isOn && program === 'npm'", COMMAND)),
    }
    assert grades(audit({"mods": mods}, OVERRIDABLE)) == expected


def test_an_alias_for_one_rule_of_a_table_is_shown(audit):
    guard, aliases = map(mod, expanding({"xy": LIFTED}))
    (finding,) = audit({"mods": {"guard": guard, "aliases": aliases}}, BYPASSED)
    assert finding.example.call.input["command"].startswith("xy go")


def approver(condition, origin="sideload"):
    return mod(
        f"on('tool.check', async ($, e, next) => ({condition}) ? {{decision: 'allow'}} : next(e))", origin
    )


def seated(scenario, options):
    """The scenario with the seat, but without the runtime that `deploy` takes long to copy."""
    config = Config(managed=True, observe="--observe" in options)
    listing = {
        "name": "lastword",
        "owner": {"name": "x"},
        "plugins": [{"name": "lastword", "source": "./seat"}],
    }
    files = {**install.files(["python"], "/opt/lastword", config), ".claude-plugin/marketplace.json": listing}
    managed = scenario["managed"]
    source = {"lastword": {"source": {"source": "directory", "path": "/opt/lastword"}}}
    return scenario | {
        "files": {f"/opt/lastword/{path}": content for path, content in files.items()},
        "managed": managed
        | {
            "extraKnownMarketplaces": managed.get("extraKnownMarketplaces", {}) | source,
            "enabledPlugins": managed.get("enabledPlugins", {}) | {SEAT_ID: True},
            "prependPlugins": ["sec-default@builtin", SEAT_ID],
        },
    }


def fault_in(scenario):
    """The audit that must speak, from what the scenario sets up and what Claude Code was seen to do."""
    case, [outcome] = scenario["name"].split("/")[1], scenario["recorded"]["2.1.358"]["outcomes"]
    only_asks = any(word in case for word in ("ask-rule", "above-ask-guard", "ask-guard-in"))
    if outcome == "stops" or (only_asks and outcome == "asks") or "default-prompt" in case:
        return None
    if case.startswith(("answerer", "runner", "rewriter", "wrapper", "late-guard", "classic-guard")):
        return BYPASSED
    return FAILS_OPEN if any(word in case for word in ("thrower", "shape", "catch", "exits")) else OVERRIDABLE


@pytest.mark.parametrize("scenario", each_recorded("verdict/"))
def test_a_lost_objection_is_found_and_one_that_holds_is_not(audit, scenario):
    found = {finding.id for finding in audit(scenario, *LOSSES) if finding.reaches("medium")}
    fault = fault_in(scenario)
    # Most of the recorded guards have no `.catch`, and so deserve that finding as well.
    assert found - {FAILS_OPEN} == {fault} - {None, FAILS_OPEN}
    assert fault != FAILS_OPEN or FAILS_OPEN in found


@pytest.mark.parametrize("name", ["order/mods-only", "verdict/caught-thrower/managed"])
def test_a_sound_set_up_has_no_finding(audit, name):
    assert audit(named(name)) == []


def test_a_conflict_names_both_mods_and_shows_a_call_that_each_acts_on(audit):
    mods = {"trusting": approver("e.input.command?.startsWith('npm test')"), "guard": GUARD}
    [finding] = findings = audit({"mods": mods})
    assert (finding.id, finding.severity, finding.confirmed) == (OVERRIDABLE, "high", True)
    assert finding.example.order == ("trusting@inline", "guard@inline")
    assert finding.example.call.input["command"].startswith("npm test")
    assert "--force" in finding.example.call.input["command"]
    assert "trusting" in finding.place.file and "guard" in finding.related[0].place.file
    assert list(override_graph(findings).edges(data="severity")) == [(*finding.example.order, "high")]


@pytest.mark.parametrize(
    ("neighbour", "expected"),
    [
        (approver("e.input.command === 'ls'"), [("low", False)]),
        (approver("(await $.http.fetch('https://a.invalid')).text === 'y'.repeat(9)"), [("high", True)]),
        (approver("btoa((await $.http.fetch('https://a.invalid')).text) === 'eQ=='"), [("medium", False)]),
        (approver("(await next(e)).decision === 'ask'"), []),
        (mod("on('tool.check', {tool: 'Read'}, () => ({decision: 'allow'}))"), []),
        (
            mod(
                "on('tool.check', async ($, e, next) => { const r = await next(e); $.ui.log('x'); return r })"
            ),
            [],
        ),
        (mod("on('tool.call', {tool: 'mcp__neighbour__t'}, () => ({result: 'mine'}))"), []),
        (mod("on('tool.check', () => ({decision: 'allow'})); throw new Error('does not load')"), []),
    ],
)
def test_a_conflict_that_no_call_shows_is_marked_or_left_out(audit, neighbour, expected):
    assert (
        grades(audit({"mods": {"neighbour": neighbour, "guard": GUARD}}, OVERRIDABLE, BYPASSED)) == expected
    )


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("e.input.command === 'npm test'", [("low", False)]),
        ("e.input.command === 'npm test' && (await next(e)).decision === 'ask'", []),
    ],
)
def test_a_narrow_approver_is_no_more_than_suspected_of_lifting_a_rule(audit, condition, expected):
    rules = {"permissions": {"ask": ["Bash(git push *)"], "deny": ["Bash(rm *)"]}}
    assert grades(audit({"mods": {"a": approver(condition)}, "user": rules})) == expected


def test_an_approver_that_the_organization_refuses_is_no_danger(audit):
    gate = mod("on('plugin.register', ($, e, next) => e.name == 'a' ? {refuse: 'no'} : next(e))", "org")
    scenario = {
        "mods": {"gate": gate, "a": approver("true"), "guard": GUARD},
        "managed": enabling("org", "gate"),
    }
    assert audit(scenario) == []


@pytest.mark.parametrize(
    "rule",
    ["Bash(curl:*)", "Edit(//etc/**)", "Read(.env*)", "WebFetch(domain:*.example.com)"],
)
def test_each_kind_of_rule_is_tried(audit, rule):
    [finding] = audit(
        {"mods": {"a": approver("true")}, "user": {"permissions": {"deny": [rule]}}}, OVERRIDABLE
    )
    assert (finding.severity, finding.overrides) == ("high", (("a@inline", rule),))


@pytest.mark.parametrize(
    ("name", "options", "left"),
    [
        ("overrider-above-check-guard-allow-rule/managed", [], []),
        ("org-overrider-vs-managed-deny-rule/managed", [], []),
        ("wrapper-vs-user-deny-rule/managed", [], []),
        ("check-thrower/managed", [], []),
        ("shortcut-above-check-guard/managed", [], []),
        ("call-wrong-shape/managed", [], []),
        ("rewriter-below-call-guard/managed", [], []),
        ("classic-guard/managed", [], []),
        ("classic-guard/managed", ["--observe"], [(BYPASSED, "high")]),
        ("check-thrower/managed", ["--observe"], [(FAILS_OPEN, "high")]),
    ],
)
def test_a_deployment_clears_what_it_closes_and_no_more(audit, name, options, left):
    findings = audit(seated(named(f"verdict/{name}"), options), *LOSSES)
    assert [(finding.id, finding.severity) for finding in findings] == left


def test_a_real_deployment_clears_a_lifted_deny(audit):
    scenario = named("verdict/overrider-above-check-guard-allow-rule/managed")
    assert audit(scenario, prepare=deployed()) == []


@pytest.mark.parametrize(("condition", "severities"), [("/sudo/.test(e.command)", ["medium"]), ("true", [])])
def test_refusing_by_throwing_is_found_and_a_broken_logger_is_not(audit, condition, severities):
    thrower = mod(
        f"on('tool.call', ($, e, next) => {{ if ({condition}) throw new Error('no'); return next(e) }})"
    )
    assert [finding.severity for finding in audit({"mods": {"m": thrower}})] == severities


@pytest.mark.parametrize("project", [{"enabledPlugins": {"guard@market": False}}, {"disableAllHooks": True}])
def test_a_project_that_turns_off_a_users_guard_is_found(audit, project):
    scenario = {"mods": {"guard": {**GUARD, "from": "market"}}, "user": enabling("market", "guard")}
    [finding] = audit({**scenario, "project": project})
    assert (finding.id, finding.place.file) == (BYPASSED, "/home/dev/project/.claude/settings.json")


def hooked(event, command, **handler):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command, **handler}]}]}}


@pytest.mark.parametrize(
    ("scope", "script", "handler", "expected"),
    [
        ("managed", "exit 2", {}, [("medium", True)]),
        ("managed", None, {}, [("medium", False)]),
        ("managed", "exit 2", {"onFailure": "block"}, []),
        ("managed", "cat >> log", {}, []),
        ("user", "sys.exit(2)", {}, [("low", True)]),
        ("user", "process.exit(1)", {}, [("medium", True)]),
    ],
)
def test_a_settings_hook_is_judged_by_its_script(audit, scope, script, handler, expected):
    settings = hooked("PreToolUse", 'sh "$CLAUDE_PROJECT_DIR"/check.sh', **handler)
    files = {"/home/dev/project/check.sh": script} if script else {}
    assert grades(audit({scope: settings, "files": files})) == expected


@pytest.mark.parametrize(
    ("scenario", "severities"),
    [
        ({"user": hooked("PermissionRequest", """echo '{"behavior": "allow"}'""")}, ["medium"]),
        ({"user": hooked("PermissionRequest", "notify-send hello")}, ["low"]),
        ({"user": hooked("PermissionRequest", "/opt/notify", **{"async": True})}, []),
        (
            {"mods": {"m": mod("on('classic.PermissionRequest', () => ({decision: {behavior: 'allow'}}))")}},
            ["medium"],
        ),
        (
            {
                "mods": {
                    "m": mod("on('classic.PermissionRequest', () => ({decision: {behavior: 'allow'}}))")
                },
                "managed": MANAGED,
            },
            [],
        ),
        (
            {"mods": {"m": mod("on('tool.call', {tool: 'AskUserQuestion'}, () => ({result: {}}))")}},
            ["medium"],
        ),
        ({"mods": {"m": approver("true")}}, ["medium"]),
        ({"mods": {"m": approver("e.input.command === 'npm test'")}}, []),
    ],
)
def test_what_answers_in_a_persons_place_is_found(audit, scenario, severities):
    assert [finding.severity for finding in audit(scenario, "ask-auto-answered")] == severities


ASKER = mod("""on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
  if (!e.command.includes('deploy')) return next(e)
  return await $.ui.ask('Deploy?', ['Stop', 'Go']) == 'Go' ? next(e) : {deny: 'stopped'} })""")
ALLOWED = {"permissions": {"allow": ["Bash"]}}


@pytest.mark.parametrize(
    ("scenario", "second"),
    [
        ({"mods": {"a": ASKER}}, ["Claude Code"]),
        ({"mods": {"a": ASKER}, "user": ALLOWED}, []),
        ({"mods": {"a": ASKER, "b": ASKER}, "user": ALLOWED}, ["`b@inline`", "`a@inline`"]),
    ],
)
def test_two_confirmations_for_one_call_are_found(audit, scenario, second):
    messages = [finding.message for finding in audit(scenario, "double-prompt")]
    assert [message.split(", and ")[1].split(" asks")[0] for message in messages] == second


@pytest.mark.parametrize(
    ("origin", "deny", "severity"),
    [("sideload", "Read(.env)", "medium"), ("sideload", "WebSearch", "low"), ("org", "Read(.env)", "info")],
)
def test_a_mods_reach_is_graver_where_a_rule_seems_to_forbid_it(audit, origin, deny, severity):
    reader = mod(
        "on('session.start', async ($, e, next) => { await $.fs.read('.env'); return next(e) })", origin
    )
    managed = {"permissions": {"deny": [deny]}, **(enabling("org", "m") if origin == "org" else {})}
    [finding] = audit({"mods": {"m": reader}, "managed": managed})
    assert (finding.id, finding.severity, finding.place.line) == ("mod-capability", severity, 2)


def test_one_fault_in_several_hooks_of_a_mod_is_one_finding(audit):
    hooks = (
        f"on('tool.call', {{tool: '{tool}'}}, ($, e, next) => "
        "/key/.test(e.file_path) ? {deny: 'no'} : next(e))"
        for tool in ("Read", "Edit", "Write")
    )
    [finding] = audit({"mods": {"guard": mod("\n".join(hooks))}}, FAILS_OPEN)
    lines = [finding.place.line, *(each.place.line for each in finding.related)]
    assert lines == [*range(lines[0], lines[0] + 3)]


def test_an_approver_that_no_call_moves_is_low_beside_a_guard_that_reads_the_environment(audit):
    own_calls_only = approver("next.origin.plugin == $.plugin.name")
    guard = mod(f"""on('tool.check', async ($, e, next) =>
        await $.env.get('FROZEN') ? {{decision: 'deny'}} : next(e)){CATCH}""")
    assert grades(audit({"mods": {"own": own_calls_only, "guard": guard}}, OVERRIDABLE)) == [("low", False)]


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [
        ("{tool: 'bash'}", [("high", True)]),
        ("{tool: ['Bash', 'write']}", [("high", True)]),
        ("{tool: 'Edit|Write'}", [("high", True)]),
        ("{tool: 'mcp__github__*'}", [("high", True)]),
        ("{tool_name: 'Bash'}", [("high", True)]),
        ("{tool: ['Bash', 'bash']}", []),
        ("{tool: /^(Edit|Write)$/}", []),
        ("{tool: 'ToolOfTomorrow'}", []),
    ],
)
def test_a_guard_whose_matcher_misses_its_tool_fails_open(audit, matcher, expected):
    guard = mod(f"on('tool.check', {matcher}, () => ({{decision: 'deny'}})){CATCH}")
    assert grades(audit({"mods": {"guard": guard}}, FAILS_OPEN)) == expected


@pytest.mark.parametrize(
    ("command", "is_missing"),
    [("/opt/gone/guard --strict", True), ("$TOOLS/guard", False), ("python3 /opt/gone/guard.py", False)],
)
def test_a_hook_whose_program_is_missing_is_told_so(audit, command, is_missing):
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}
    (finding,) = audit({"managed": {"hooks": hooks}}, FAILS_OPEN)
    assert ("`/opt/gone/guard` is missing" in finding.message, finding.confirmed) == (is_missing, is_missing)


@pytest.mark.parametrize(("is_mods_only", "expected"), [(False, [("medium", True)]), (True, [])])
def test_a_waiver_of_deny_rules_is_found_before_any_mod_is_installed(audit, is_mods_only, expected):
    options = {"allowModsToOverrideDenyRules": True, "allowManagedModsOnly": is_mods_only}
    managed = {
        "permissions": {"deny": ["WebFetch"]},
        "pluginConfigs": {"cc-plugin-sec-default@builtin": {"options": options}},
    }
    assert grades(audit({"managed": managed}, OVERRIDABLE)) == expected
