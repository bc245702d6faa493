"""`lastword deploy --for-server`: write the settings to paste into the organization's console."""

import argparse
import json
import re
from pathlib import Path

from authz.analysis.terminal import json_text, plain
from authz.cli.notices import notice_json, print_notice
from authz.deploy import server_settings, transaction
from authz.deploy.server_hooks import NoRuntime
from chain.errors import InputError
from chain.settings.documents import Document
from chain.settings.reading import read_draft
from chain.versions import NEWEST

_URL = re.compile(r"https?://[\w.:@\[\]-]+([/?][\w.~:/?@!&'()*+,;=%-]*)?", re.ASCII)
_MOST_CHARACTERS = 500


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "server-managed settings (--server-managed gives those you have)"
    ).add_argument
    add("--for-server", metavar="FILE", type=Path, help="write settings that are safe on every machine")
    add("--without-runtime", choices=("block", "report"), help="what such a machine does (default: report)")
    add("--remedy", metavar="TEXT", help="tell its user how to get the runtime")
    add("--report-to", metavar="URL", help="post its host and user there as each session starts")


def is_asked_for(args: argparse.Namespace) -> bool:
    if not args.for_server and (args.without_runtime or args.remedy or args.report_to):
        raise InputError("that option is for server-managed settings", hint="Add --for-server FILE.")
    return bool(args.for_server)


def run(args: argparse.Namespace) -> int:
    _check_usage(args)
    remedy = args.remedy or "Ask your admin to install it."
    no_runtime = NoRuntime(args.without_runtime == "block", remedy, args.report_to)
    document = _read(Path(args.server_managed)) if args.server_managed else Document("managed", "")
    refusals = list(server_settings.refusals(document))
    warnings = list(server_settings.warnings(document.written, no_runtime))
    status = "refused" if refusals else "planned" if args.dry_run else "written"
    if status == "written":
        # Output is masked, and these settings may hold secrets. So they go into a file.
        settings = server_settings.with_lastword(document.written, no_runtime)
        content, file = (json.dumps(settings, indent=2) + "\n").encode(), args.for_server.resolve()
        with transaction.begin() as changes:
            changes.write(file, content, private=not file.exists())
    if args.format == "json":
        notices = {"refusals": list(map(notice_json, refusals)), "warnings": list(map(notice_json, warnings))}
        print(json_text({"status": status, **notices}, indent=2))
    else:
        for kind, notices_of_kind in (("warning", warnings), ("refused", refusals)):
            for notice in notices_of_kind:
                print_notice(kind, notice)
        done = f"Wrote {args.for_server}. Paste it in place of your server-managed settings."
        print(plain(done if status == "written" else "Nothing was written."))
    return int(bool(refusals))


def _check_usage(args: argparse.Namespace) -> None:
    acts = (args.apply, args.out, args.remove, args.user, args.policies_only, args.policy, args.managed)
    if any(acts) or args.observe or args.no_baseline or set(args.agent or ()) - {"claude"}:
        hint = "Deploy, or write the bundle, with another command."
        raise InputError("--for-server writes Claude Code's settings alone", hint=hint)
    if args.for_server.exists() and not (
        args.server_managed and args.for_server.samefile(args.server_managed)
    ):
        hint = "Name a new file. To change that one, give it as --server-managed too."
        raise InputError(f"{args.for_server} exists", hint=hint)
    if args.without_runtime == "block" and not (args.remedy or "").strip():
        hint = 'Add --remedy "Install lastword from ...".'
        raise InputError("whoever is blocked must be told how to get the runtime", hint=hint)
    if args.report_to and not _URL.fullmatch(args.report_to):
        raise InputError("--report-to takes an http or https URL", hint="Percent-encode other characters.")
    if len(args.remedy or "") + len(args.report_to or "") > _MOST_CHARACTERS:
        message = f"--remedy and --report-to come to more than {_MOST_CHARACTERS} characters"
        raise InputError(message, hint="Link to a page.")


def _read(path: Path) -> Document:
    """Settings that Claude Code reads otherwise than they are written are not built on."""
    document = read_draft(path, "server", NEWEST)
    for problem in document.problems:
        if document.ignored or problem.path[:1] in (("hooks",), ("prependPlugins",)):
            raise InputError(problem.message, hint=problem.hint, place=problem.place)
    if not document.text.strip():
        hint = "Export the settings again. If you have none, leave out --server-managed."
        raise InputError(f"{path} is empty, and what is written from it would drop your settings", hint=hint)
    return document
