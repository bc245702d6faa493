"""The edits to settings that seat lastword, and their undoing. All else in a file stays as written."""

import json
from contextlib import suppress

from authz.agents.claude.backstop_hook import is_backstop
from authz.agents.config import SEAT_ID
from authz.deploy import jsonedit
from authz.deploy.receipt import Edit
from authz.deploy.target import MARKETPLACE, Target
from chain.errors import InputError, Place
from chain.jsontext import JsonPath, lookup, parse
from chain.sec_default import SEC_DEFAULT, SEC_DEFAULT_CONFIG
from chain.settings.documents import Settings
from chain.settings.managed import has_policy
from chain.settings.reading import encoding_of
from chain.trace import Json

ORDER = "prependPlugins"
HOST_POLICY = "parentSettingsBehavior"
_SEC_DEFAULT_IDS = (SEC_DEFAULT, SEC_DEFAULT_CONFIG)


def seat(target: Target, settings: Settings, hooks: Json) -> dict[str, Edit]:
    """The edits for a machine without lastword, by file. The last is the one that turns the seat on."""
    edits: dict[str, Edit] = {}
    head = [SEAT_ID]
    if target.is_managed:
        head = [SEC_DEFAULT, SEAT_ID]
        if (earlier := _earlier_order(target, settings)) and (text := read_text(target, earlier)):
            listed = _value(text, earlier)[ORDER]
            head[0] = next((mod for mod in listed if mod in _SEC_DEFAULT_IDS), SEC_DEFAULT)
            edits[earlier] = Edit(before=text, after=_put_first(text, listed, head))
    before = read_text(target, target.settings_file)
    written = _value(before, target.settings_file)
    source = {"source": {"source": "directory", "path": target.shown(target.runtime)}}
    keys = {"extraKnownMarketplaces": {MARKETPLACE: source}, "enabledPlugins": {SEAT_ID: True}}
    # The first managed file would drop the policy that an SDK or desktop host passes. Beside other managed
    # settings that policy is dropped already, and merging it would loosen them. A merged policy whose
    # `strictKnownMarketplaces` omits the runtime leaves that host's sessions only the backstop.
    host = {HOST_POLICY: "merge"} if target.is_managed and not has_own_policy(target, settings) else {}
    if before is None:
        after = json.dumps({**keys, ORDER: head, "hooks": hooks, **host}, indent=2, ensure_ascii=False) + "\n"
    else:
        try:
            after = _put_first(_add_keys(before, written, keys, hooks), written.get(ORDER), head)
        except LookupError as error:
            raise InputError(str(error), hint="Fix the file.", place=Place(target.settings_file)) from None
    edits[target.settings_file] = Edit(before=before, after=after)
    return edits


def has_own_policy(target: Target, settings: Settings) -> bool:
    """Whether the machine has managed settings besides lastword's drop-in."""
    ours = target.shown(target.settings_file)
    return any(
        has_policy(doc)
        for doc in settings.applied("managed")
        if doc.file != ours and doc.source not in ("host", "user-registry")
    )


def unseat(target: Target, file: str, edit: Edit | None) -> str | None:
    """A file without lastword: as it once was, but for what someone has changed since."""
    text = read_text(target, file)
    if edit and text == edit.after:
        return edit.before
    if text is None:
        return None
    written = _value(text, file)
    if edit:
        text = _revert(text, (), _value(edit.before, file), _value(edit.after, file), written)
    # Keys that were edited or copied in must go too: a backstop without its runtime blocks every call.
    now = _value(text, file)
    text = _revert(text, (), {}, _ours_in(now), now)
    if not edit and target.is_managed and _value(text, file).keys() <= {HOST_POLICY, ORDER}:
        return None
    was_ours = edit.before is None if edit else target.is_managed
    return None if was_ours and not _value(text, file) else text


def means_the_same(file: str, one: str | None, other: str | None) -> bool:
    return bool(_value(one, file) == _value(other, file))


def read_text(target: Target, file: str) -> str | None:
    """A file's exact text, with any byte order mark."""
    content = target.machine.files.read(file)
    try:
        return None if content is None else content.decode(encoding_of(content))
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8", hint="Save it as UTF-8.", place=Place(file)) from None


def as_stored(target: Target, file: str, text: str | None) -> bytes | None:
    """New text for a file, in the encoding that the file has."""
    return None if text is None else text.encode(encoding_of(target.machine.files.read(file) or b""))


def _value(text: str | None, file: str) -> Json:
    source = (text or "").removeprefix("\ufeff")
    hint = "Settings are one object in strict JSON, without comments or trailing commas. Fix the file."
    try:
        value = parse(source) if source.strip() else {}
    except json.JSONDecodeError as error:
        raise InputError(error.msg, hint=hint, place=Place(file, error.lineno, error.colno)) from None
    if not isinstance(value, dict):
        raise InputError("the settings are not an object", hint=hint, place=Place(file))
    return value


def _earlier_order(target: Target, settings: Settings) -> str | None:
    """The first managed file to list mods ahead of the drop-in's. Lists are joined in file order."""
    base = f"{target.settings_dir}/managed-settings.json"
    for document in settings.applied("managed"):
        file = target.machine.files.absolute(document.file)
        is_earlier = file == base or file < target.settings_file
        listed = document.data.get(ORDER) or ()
        # A list of sec-default alone leaves the seat next, so that file can stay as its owner wrote it.
        if is_earlier and file.startswith(target.settings_dir) and set(listed) - {SEC_DEFAULT}:
            return file
    return None


def _ours_in(written: Json) -> Json:
    groups = lookup(written, "hooks", "PreToolUse")
    backstops = [g for g in groups if is_backstop(lookup(g, "hooks", 0))] if isinstance(groups, list) else []
    ours: Json = {ORDER: [SEAT_ID], **({"hooks": {"PreToolUse": backstops}} if backstops else {})}
    for key, name in (("extraKnownMarketplaces", MARKETPLACE), ("enabledPlugins", SEAT_ID)):
        if (value := lookup(written, key, name)) is not None:
            ours[key] = {name: value}
    return ours


def _add_keys(text: str, written: Json, keys: Json, hooks: Json) -> str:
    for key, entries in keys.items():
        for name, value in entries.items():
            text = jsonedit.set_value(text, (key, name), value)
    for event, groups in hooks.items():
        if isinstance(present := lookup(written, "hooks", event), list):
            for index, group in enumerate(groups, len(present)):
                text = jsonedit.insert(text, ("hooks", event), index, group)
        else:
            text = jsonedit.set_value(text, ("hooks", event), groups)
    return text


def _put_first(text: str, listed: Json, head: list[str]) -> str:
    if not isinstance(listed, list):
        return jsonedit.set_value(text, (ORDER,), head)
    listed = list(listed)
    for position, mod in enumerate(head):
        if listed[position : position + 1] == [mod]:
            continue
        with suppress(ValueError):
            text = jsonedit.remove(text, (ORDER, listed.index(mod)))
            listed.remove(mod)
        text = jsonedit.insert(text, (ORDER,), position, mod)
        listed.insert(position, mod)
    return text


def _revert(text: str, path: JsonPath, before: Json, after: Json, now: Json) -> str:
    """Take the change from `before` to `after` out of `now`, the value at `path` in `text`."""
    if before == after:
        return text
    if path and now == after:
        return jsonedit.remove(text, path) if before is None else jsonedit.set_value(text, path, before)
    if isinstance(now, dict) and isinstance(after, dict):
        for key in (key for key in after if key in now):
            text = _revert(text, (*path, key), lookup(before, key), after[key], now[key])
    elif isinstance(now, list) and isinstance(after, list):
        # A list that someone has added to would unseat sec-default if it no longer named it.
        kept = [*_SEC_DEFAULT_IDS, *(before if isinstance(before, list) else ())]
        added = [item for item in after if item not in kept]
        for index in reversed([index for index, item in enumerate(now) if item in added]):
            text = jsonedit.remove(text, (*path, index))
    return text
