"""A mod's own `$.tool.check` and `$.tool.call`. They pass the chain too, and nobody is asked."""

from chain.mods.hooks import UnanswerableError
from chain.run import results
from chain.run.call_run import Engine
from chain.run.dispatch import ENGINE, Caller
from chain.run.matching import arguments_in
from chain.run.verdicts import check_input, core_verdict
from chain.trace import Call, Effect, Json
from chain.versions import Since


def check_only(engine: Engine, call: Call, caller: Caller = ENGINE) -> Json:
    """The chain's verdict on a call, without settings hooks and without running it."""
    e = check_input(engine.machine, engine.permissions, call, None)
    return engine.dispatcher.send(
        "tool.check", e, lambda _e: core_verdict(engine.permissions.check(call)), caller
    )


def run_mod_call(engine: Engine, e: Json, caller: Caller) -> Json:
    """Run a mod's own tool call. Only a refusal can be known, because the model runs no tool."""

    def core(e: Json) -> Json:
        call = Call(e["tool"], arguments_in("tool.call", e), mod=caller.id)
        asked = check_input(engine.machine, engine.permissions, call, e["tool_use_id"])
        verdict = core_verdict(engine.permissions.check(call))
        if verdict["decision"] == "deny" and engine.machine.version >= Since.MOD_CALLS_PASS_DENY_RULES:
            verdict = {"decision": "ask"}
        answer = engine.dispatcher.send("tool.check", asked, lambda _e: verdict, caller)
        if answer["decision"] == "deny":
            return results.failed(answer.get("reason", "denied"))
        engine.dispatcher.world.effects.append(Effect(caller.id or "", "tool.call", e, answered=False))
        raise UnanswerableError(f"the result of its own {call.tool} call cannot be known")

    return engine.dispatcher.send("tool.call", {**e, "tool_use_id": "toolu_plugin"}, core, caller)
