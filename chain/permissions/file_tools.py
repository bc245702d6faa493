"""The opinions of the tools that read, search and edit files."""

from chain import tools
from chain.permissions.checked import Opinion, by_rule
from chain.permissions.rulebook import Rulebook
from chain.permissions.workspace import Workspace
from chain.trace import Call


def path_of(call: Call, workspace: Workspace, cwd: str) -> str:
    """The file or folder that the call is about."""
    path = tools.text_of(call, tools.MAIN_FIELDS[call.tool]).strip()
    if call.tool == "Glob" and (pattern := tools.text_of(call, "pattern")).startswith("/"):
        path = pattern.partition("*")[0]
    return workspace.locate(path, cwd)


def refusals(tool: str, path: str, workspace: Workspace, rulebook: Rulebook) -> list[Opinion]:
    """Why Read, Edit or Write rejects the path before any check. Only an edit follows links here."""
    if tool not in ("Read", "Edit", "Write"):
        return []
    if tool == "Read":
        return workspace.objections("deny", "Read", [path])
    found = workspace.objections("deny", "Read", workspace.spellings(path))
    if rule := rulebook.for_tool("deny", "Read"):
        found.append(by_rule(rule, "every file, and what cannot be read cannot be changed"))
    if tool == "Write" and workspace.machine.files.is_dir(path):
        found.append(Opinion("deny", f"`{path}` is a folder"))
    return workspace.objections("deny", "Edit", [path]) + found


def opinions(tool: str, path: str, workspace: Workspace, *, accepts_edits: bool) -> list[Opinion]:
    """What the rules and the working directories say of the path and of where it leads."""
    paths = workspace.spellings(path)
    if tool in tools.READERS:
        return [
            *workspace.objections("deny", "Read", paths),
            *workspace.objections("ask", "Read", paths),
            workspace.check_read(paths, "Read", "Edit"),
        ]
    return [
        *workspace.objections("deny", "Edit", paths),
        *workspace.objections("ask", "Edit", paths),
        Opinion("deny", f"`{path}` is a link, and {tool} does not write through one")
        if len(paths) > 1 and workspace.is_link(path)
        else workspace.check_write(paths, accepts_edits=accepts_edits),
    ]
