"""`--fix`: carry out the edits of findings, changing nothing else in a file."""

from collections.abc import Sequence
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Edit, Finding
from authz.analysis.audit.ignores import Ignore, apply_ignores
from authz.analysis.audit.registry import run_audits
from authz.deploy import jsonedit
from authz.deploy.transaction import begin
from chain.errors import InputError, Place
from chain.files import read_limited
from chain.jsontext import JsonPath, parse
from chain.machine import Machine
from chain.settings import Document
from chain.settings.reading import decode, encoding_of

#: One fix can reveal another, as when a file that was ignored starts to count.
_MAX_ROUNDS = 50


def fix(machine: Machine, ignores: Sequence[Ignore] = ()) -> list[Finding]:
    """Apply the safe fixes, and return the findings that they fixed."""
    fixed: list[Finding] = []
    for _ in range(_MAX_ROUNDS):
        with Context(machine) as context:
            findings = _independent(apply_ignores(run_audits(context), ignores)[0])
        edits = [edit for finding in findings for edit in finding.edits]
        contents = dict(
            _edited(document, [edit for edit in edits if edit.document is document])
            for document in dict.fromkeys(edit.document for edit in edits)
        )
        if all(content == read_limited(path) for path, content in contents.items()):
            break
        with begin() as transaction:
            for path, content in contents.items():
                transaction.write(path, content)
        fixed += findings
    return fixed


def apply_edit(text: str, edit: Edit) -> str:
    match edit.action:
        case "set":
            return jsonedit.set_value(text, edit.path, edit.value)
        case "remove":
            return jsonedit.remove(text, edit.path)
        case "rename":
            return jsonedit.rename(text, edit.path, edit.value)
        case "unite":
            return jsonedit.set_value(jsonedit.remove_repeats(text, edit.path), edit.path, edit.value)
        case "append" | "prepend":
            return jsonedit.insert(text, edit.path, 0 if edit.action == "prepend" else None, edit.value)


def _independent(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that can be fixed together, since none changes a value that another points into."""
    chosen: list[Finding] = []
    changed: set[tuple[Document, JsonPath]] = set()
    enclosing: set[tuple[Document, JsonPath]] = set()
    for finding in filter(lambda finding: finding.edits, findings):
        own = {(edit.document, _affected_path(edit)) for edit in finding.edits}
        own_enclosing = {
            (document, path[:length]) for document, path in own for length in range(len(path) + 1)
        }
        if not (own & enclosing or own_enclosing & changed):
            chosen.append(finding)
            changed |= own
            enclosing |= own_enclosing
    return chosen


def _affected_path(edit: Edit) -> JsonPath:
    """Taking an item out of a list moves the others."""
    return edit.path[:-1] if edit.action == "remove" and isinstance(edit.path[-1], int) else edit.path


def _edited(document: Document, edits: list[Edit]) -> tuple[Path, bytes]:
    assert document.host_path, "the registry keeps only edits to JSON files"
    path, place = document.host_path.resolve(), Place(document.file)
    content = read_limited(path)
    if decode(content) != document.text:
        raise InputError("the file changed while it was audited", hint="Run --fix again.", place=place)
    try:
        text = content.decode(encoding_of(content))
    except UnicodeDecodeError:
        raise InputError(
            "the file is not UTF-8, so --fix would damage it", hint="Save it as UTF-8.", place=place
        ) from None
    for edit in edits:
        text = apply_edit(text, edit)
    parse(text.removeprefix("\ufeff"))
    return path, text.encode(encoding_of(content))
