"""How `deploy` and `verify` show a refusal or a warning."""

from authz.analysis.terminal import plain, styled
from authz.deploy.plan import Notice
from chain.trace import Json


def print_notice(kind: str, notice: Notice) -> None:
    print(styled(f"{kind} [{notice.id}]", "yellow" if kind == "warning" else "red"), plain(notice.message))
    if notice.place:
        print(f"  at: {plain(notice.place)}")
    print(f"  fix: {plain(notice.fix)}", end="\n\n")


def notice_json(notice: Notice) -> dict[str, Json]:
    file, line = notice.place[:2] if notice.place else (None, None)
    return {"id": notice.id, "message": notice.message, "file": file, "line": line, "fix": notice.fix}
