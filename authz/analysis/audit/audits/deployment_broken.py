"""lastword is deployed, and is damaged, cannot work, or loosens the managed settings.

The seat does not load, the backstop is gone, narrowed or cannot run, a mod withholds a part of `$` that the
seat needs, no settings name the installed runtime, a file of it has changed, another agent's hook is damaged,
or the managed policies are missing or do not load. High. Medium for a user's or a project's policy file, and
if the drop-in merges a host's policy beside managed settings that came later. Medium and unconfirmed for a
snapshot from 0.1.0, which cannot show the policies or the runtime.
"""

from collections.abc import Iterator

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding
from authz.deploy.settings_edits import HOST_POLICY, has_own_policy
from authz.deploy.target import Target


def audit(context: Context) -> Iterator[Finding]:
    machine, settings, deployment = context.machine, context.settings, context.deployment
    for document in settings.documents:
        for hook in document.hooks if document.source == "server" else ():
            if is_backstop(hook.handler):
                yield Finding(
                    "high",
                    "The server sends lastword's backstop to every user and cloud session. It blocks every "
                    "call, with no explanation, wherever this path has no runtime.",
                    hook.place,
                    "Paste what `lastword deploy --server-managed FILE --for-server NEW` writes.",
                )
    if deployment is None:
        return
    for part, message, fix, place in deployment.faults:
        yield Finding("medium" if part in ("user", "project") else "high", message, place, fix)
    if deployment.state == "absent":
        return
    if deployment.mode and deployment.revision is None:
        yield Finding(
            "medium",
            "A snapshot from lastword 0.1.0 cannot show whether the policies and the runtime load.",
            settings.place("enabledPlugins", SEAT_ID),
            "Take it again with this release.",
            confirmed=False,
        )
    target, origin = Target(machine, "managed"), settings.origin(HOST_POLICY, scope="managed")
    is_ours = (
        origin
        and origin.file == target.shown(target.settings_file)
        and settings.managed.get(HOST_POLICY) == "merge"
    )
    if origin and is_ours and has_own_policy(target, settings):
        yield Finding(
            "medium",
            f"lastword set `{HOST_POLICY}` for a machine with no managed settings, and this one has some. "
            "A host's settings can now allow calls, and turn off users' rules and the organization's mods.",
            origin.place(HOST_POLICY),
            "Run `lastword deploy --apply` again, or write the bundle with `--managed`.",
        )
