"""`lastword chain`: which mods load, in what order, and why."""

import argparse
from typing import TYPE_CHECKING

from authz.analysis.terminal import json_text, plain, shortened, styled
from authz.cli.options import add_format_option, add_machine_options, machine_from, note_if_assumed
from chain.errors import Place
from chain.trace import Json

if TYPE_CHECKING:
    from chain.run.session import Session


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 1 if Claude Code would not start or would ignore a whole settings file."
    parser.add_argument(
        "--stubs", metavar="FILE", help="answers for the `$` calls of mods that judge other mods"
    )
    add_format_option(parser)
    add_machine_options(parser)


def run(args: argparse.Namespace) -> int:
    from chain.mods.host import Host

    note_if_assumed(machine := machine_from(args))
    with Host(for_check=True) as host:
        # Deno starts while Python is still importing.
        host.start()
        from chain.mods.stubs import read_stubs
        from chain.run.session import Session

        session = Session(machine, stubs=read_stubs(args.stubs) if args.stubs else None, host=host)
        if args.format == "json":
            print(json_text(_as_json(session)))
        else:
            _draw(session)
    loses_a_file = any(problem.effect == "ignored" for problem in session.settings.problems)
    return 0 if session.lineup.starts and not loses_a_file else 1


def _as_json(session: "Session") -> Json:
    from authz.analysis.reports import caveats

    def at(place: Place | None) -> Json:
        return place._asdict() if place else {}

    lineup = session.lineup
    return {
        "starts": lineup.starts,
        "refusal": lineup.refusal,
        "claude_version": str(session.machine.version),
        "mods": [
            {"id": mod.plugin.id, "tier": mod.tier, "why": mod.why, "events": _events(session, mod.plugin.id)}
            | at(mod.place)
            for mod in lineup.mods
        ],
        "excluded": [
            {"id": mod.id, "reason": mod.reason, "cause": mod.cause} | at(mod.place)
            for mod in lineup.excluded
        ],
        "problems": [
            {"effect": problem.effect, "message": problem.message, "fix": problem.hint} | at(problem.place)
            for problem in session.settings.problems
        ],
        "unknowns": list(lineup.unknowns),
        "warnings": list(caveats(session)),
    }


def _events(session: "Session", mod: str) -> list[str]:
    return list(dict.fromkeys(hook.pattern for hook in session.hooks.get(mod, ())))


def _draw(session: "Session") -> None:
    from authz.analysis.reports import caveats
    from chain.plugins import SEC_DEFAULT

    def where(place: Place | None) -> str:
        return styled(f"  ({shortened(place)})", "dim") if place else ""

    lineup, version = session.lineup, session.machine.version
    if not lineup.starts:
        print(styled(f"Claude Code {version} does not start.", "bold", "red"))
        if not session.settings.refusal:
            print(f"  {plain(lineup.refusal)}")
    elif not lineup.mods:
        print(f"Claude Code {version} loads no mods but its own.")
    else:
        print(
            styled(f"Mods under Claude Code {version}", "bold"),
            "(the top one hears a call first and answers last)\n",
        )
        for number, mod in enumerate(lineup.mods, 1):
            print(f"  {number:>3}  {mod.tier:<8} {styled(mod.plugin.id, 'bold', 'cyan')}")
            print(f"    |  {'':<8} {plain(mod.why)}{where(mod.place)}")
            if mod.plugin.id != SEC_DEFAULT:
                print(
                    f"    |  {'':<8} hooks {plain(', '.join(_events(session, mod.plugin.id)) or 'nothing')}"
                )
        print(f"    v  {'core':<8} permission rules, settings hooks and the tool")
    sections = {
        "Left out": [
            f"{styled(mod.id, 'bold')}: {plain(mod.reason)}{where(mod.place)}" for mod in lineup.excluded
        ],
        "Cannot be known from files": [plain(text) for text in lineup.unknowns],
        "Warnings": [plain(text) for text in caveats(session)],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{styled(title, 'bold', 'yellow')}", *lines, sep="\n  ")
