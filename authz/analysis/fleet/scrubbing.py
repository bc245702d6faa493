"""What a snapshot withholds beside the secrets that all output loses. Every line stays where it was."""

import re

from authz.analysis.audit.keys.placeholders import placeholder_in
from authz.secrets import MARK, Masker
from authz.secrets.fields import Leaf
from authz.secrets.names import Hint, Span, hint_of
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
_URL_QUERY = re.compile(r"(?<=://)([^\s?#'\"]{1,2000}+[?#])[^\s'\"\\]++")


def scrub_json(text: str, sensitive_options: frozenset[str] = frozenset()) -> str:
    """JSON text without its secrets. Invalid JSON keeps only its punctuation, so it stays invalid."""
    try:
        jsontext.parse(text)
    except ValueError:
        return re.sub(r"\\.|\b(?:true|false|null)\b|(\w)", _masked, text)
    return Masker().file(_without_queries(text), lambda leaf: _is_withheld(leaf, sensitive_options))


def scrub_text(text: str) -> str:
    """A command, a script or a URL without what looks like a secret."""
    return Masker().file(_without_queries(text))


def scrub_code(text: str) -> str:
    """A mod's source without secrets in its strings and comments. The code around them must still run."""

    def is_code(span: Span) -> bool:
        line = text[max(span.start - 300, 0) : span.start].rpartition("\n")[2]
        is_prose = line.endswith(("'", '"', "`")) or "//" in line or line.lstrip().startswith(("*", "/*"))
        is_in_string = any(line.count(quote) % 2 for quote in "'\"`")
        return not (is_prose or is_in_string) and span.kind in ("named-value", "password", "header")

    return Masker().file(text, keep=is_code)


def _without_queries(text: str) -> str:
    return _URL_QUERY.sub(rf"\1{MARK}", text)


def _is_withheld(leaf: Leaf, sensitive_options: frozenset[str]) -> bool:
    keys, value = [key for key in leaf.path if not key.isdigit()], str(leaf.value)
    if not keys or value in _SWITCHES or keys[0] == "policyHelper" or SEC_DEFAULT_CONFIG in keys:
        return False
    if keys[0] == "env" and KEPT_VARIABLES.fullmatch(keys[-1]):
        return False
    if keys[-1] in _DATES:
        return True
    if placeholder_in(value) == value:
        return False
    if keys[0] in _COMMAND_HOLDERS:
        return keys[-1] == "command"
    if keys[0] in _SERVER_HOLDERS and keys[-1] == "args":
        return True
    if keys[0] == "pluginConfigs" and keys[-1] in sensitive_options:
        return True
    if keys[0] == "userConfig" and len(keys) > 2:
        return keys[-1] == "default" and (keys[1] in sensitive_options or hint_of(keys[1]) is Hint.STRONG)
    is_an_id = keys[0] == "enabledPlugins"
    return not is_an_id and any(map(_OPAQUE_KEYS.fullmatch, keys))


def _masked(found: re.Match[str]) -> str:
    # `a` and `1` are still valid after `\u`.
    return found[0] if found[1] is None else "1" if found[1].isdigit() else "a"
