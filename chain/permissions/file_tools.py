"""The opinions of the tools that read, search and edit files."""

from chain import tools
from chain.permissions.checked import Opinion, by_rule
from chain.permissions.rulebook import OBJECTIONS, Rulebook
from chain.permissions.workspace import PathTool, Workspace
from chain.trace import Call


def path_of(call: Call, workspace: Workspace, cwd: str) -> str:
    """The file or folder that the call is about."""
    path = tools.text_of(call, tools.MAIN_FIELDS[call.tool]).strip()
    if call.tool == "Glob" and (pattern := tools.text_of(call, "pattern")).startswith("/"):
        path = pattern.partition("*")[0]
    return workspace.locate(path, cwd)


def refusals(tool: str, path: str, workspace: Workspace, rulebook: Rulebook) -> list[Opinion]:
    """Why Read, Edit or Write rejects the path before any check. Only an edit follows links here."""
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
    covered_by: PathTool = "Read" if tool in tools.READERS else "Edit"
    found = [each for decision in OBJECTIONS for each in workspace.objections(decision, covered_by, paths)]
    if covered_by == "Read":
        return [*found, workspace.check_read(paths, "Read", "Edit")]
    if len(paths) > 1 and workspace.is_link(path):
        return [*found, Opinion("deny", f"`{path}` is a link, and {tool} does not write through one")]
    return [*found, workspace.check_write(paths, accepts_edits=accepts_edits)]
