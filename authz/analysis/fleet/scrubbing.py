"""Takes the secrets out of the files in a snapshot, and leaves every line where it was."""

import json
import re
import sys
from collections.abc import Sequence

from authz.log.redaction import MARK, Redactor
from authz.log.secrets import names_a_secret, secrets_in
from chain import jsontext
from chain.sec_default import SEC_DEFAULT_CONFIG

#: The only variables that an audit reads.
KEPT_VARIABLES = re.compile(
    r"CLAUDE_(?:CONFIG_DIR|CODE_(?:PLUGIN_(?:DIRS|CACHE_DIR|SEED_DIR)|SAFE_MODE|SIMPLE))"
)

#: Whatever stands under these keys is taken for a secret, since no audit needs it.
_OPAQUE_KEYS = re.compile(
    r"env|headers|\w*Helper|\w*AuthRefresh|\w*CredentialExport|[_$]?comment.*|_.*|claudeMd"
)
#: Dates, which would make identical machines differ.
_DATES = frozenset({"installedAt", "lastUpdated"})
_COMMAND_HOLDERS = frozenset({"statusLine", "subagentStatusLine", "fileSuggestion"})
_SERVER_HOLDERS = frozenset({"mcpServers", "managedMcpServers"})
_SWITCHES = frozenset({"", "0", "1", "true", "false"})
_JSON_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?|(-?\d[\d.eE+-]*+)|([{\[])|([}\]])', re.DOTALL)
_URL_QUERY = re.compile(r"(?<=://)([^\s?#'\"]{1,2000}+[?#])[^\s'\"]++")


def scrub_json(text: str, sensitive_options: frozenset[str] = frozenset()) -> str:
    """JSON text without its secrets. Invalid JSON keeps only its punctuation, so it stays invalid."""
    try:
        jsontext.parse(text)
    except ValueError:
        return re.sub(r"\\.|\b(?:true|false|null)\b|(\w)", _masked, text)
    # Tokens are rewritten in place: parsing would lose the lines, and the first value of a repeated key.
    keys: list[str] = []

    def rewritten(token: re.Match[str]) -> str:
        string, colon, number, opening, closing = token.groups()
        if opening:
            keys.append("")
        elif closing:
            keys.pop()
        elif colon:
            keys[-1] = json.loads(string)
        elif _is_withheld(
            [key for key in keys if key], value := json.loads(string) if string else number, sensitive_options
        ):
            return json.dumps(MARK) if string else "0"
        elif string and (clean := scrub_text(value)) != value:
            return json.dumps(clean)
        return token[0]

    return _JSON_TOKEN.sub(rewritten, text)


def scrub_text(text: str) -> str:
    """A command, a script or a URL without what looks like a secret."""
    return Redactor().text(_URL_QUERY.sub(rf"\1{MARK}", text), "", sys.maxsize)


def scrub_code(text: str) -> str:
    """A mod's source without secrets in its strings and comments. The code around them must still run."""
    pieces, done = [], 0
    for start, end, kind in sorted(secrets_in(text)):
        line = text[max(text.rfind("\n", 0, start) + 1, start - 300) : start]
        is_prose = line.endswith(("'", '"', "`")) or "//" in line or line.lstrip().startswith(("*", "/*"))
        is_in_string = any(line.count(quote) % 2 for quote in "'\"`")
        if start >= done and (is_prose or is_in_string or kind not in ("named-value", "password", "header")):
            pieces += [text[done:start], MARK + "\n" * text.count("\n", start, end)]
            done = end
    return "".join([*pieces, text[done:]])


def _is_withheld(keys: Sequence[str], value: str, sensitive_options: frozenset[str]) -> bool:
    if not keys or value in _SWITCHES or keys[0] == "policyHelper" or SEC_DEFAULT_CONFIG in keys:
        return False
    if keys[0] == "env" and KEPT_VARIABLES.fullmatch(keys[-1]):
        return False
    if keys[-1] in _DATES:
        return True
    if keys[0] in _COMMAND_HOLDERS:
        return keys[-1] == "command"
    if keys[0] in _SERVER_HOLDERS and keys[-1] == "args":
        return True
    if keys[0] == "pluginConfigs" and keys[-1] in sensitive_options:
        return True
    if keys[0] == "userConfig" and len(keys) > 2:
        return keys[-1] == "default" and (keys[1] in sensitive_options or names_a_secret(keys[1]))
    is_an_id = keys[0] == "enabledPlugins"
    return not is_an_id and (names_a_secret(keys[-1]) or any(map(_OPAQUE_KEYS.fullmatch, keys)))


def _masked(found: re.Match[str]) -> str:
    # `a` and `1` are still valid after `\u`.
    return found[0] if found[1] is None else "1" if found[1].isdigit() else "a"
