"""lastword is deployed, and is damaged or cannot work.

High if the seat, the backstop, the runtime, the managed policies or another agent's hook is missing, changed
or cannot run, or if the server sends the backstop. Medium if a user's or a project's policy file does not
load, or if lastword's `parentSettingsBehavior` remains beside newer managed settings. Medium and unconfirmed
for a snapshot from 0.1.0, which cannot show the policies or the runtime.
"""

from collections.abc import Iterator

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID
from authz.analysis.audit.context import Context
from authz.analysis.audit.finding import Finding


def audit(context: Context) -> Iterator[Finding]:
    settings, deployment = context.settings, context.deployment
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
    yield from _needless_merge(context)


def _needless_merge(context: Context) -> Iterator[Finding]:
    from authz.deploy.settings_edits import HOST_POLICY, has_own_policy
    from authz.deploy.target import Target

    settings, target = context.settings, Target(context.machine, "managed")
    origin = settings.origin(HOST_POLICY, scope="managed")
    if not origin or origin.file != target.shown(target.settings_file):
        return
    if settings.managed[HOST_POLICY] == "merge" and has_own_policy(target, settings):
        yield Finding(
            "medium",
            f"lastword set `{HOST_POLICY}` for a machine with no managed settings, and this one has some. "
            "A host's settings can now allow calls, and turn off users' rules and the organization's mods.",
            origin.place(HOST_POLICY),
            "Run `lastword deploy --apply` again, or write the bundle with `--managed`.",
        )
