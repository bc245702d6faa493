"""The ids of sec-default, Claude Code's built-in security mod, and which hooks it skips."""

from chain.trace import Tier

SEC_DEFAULT = "sec-default@builtin"
#: The name that mods see, and the id that `pluginConfigs` and the debug log use.
SEC_DEFAULT_NAME = "cc-plugin-sec-default"
SEC_DEFAULT_CONFIG = f"{SEC_DEFAULT_NAME}@builtin"

#: On these events it always jumps past the user tier.
SKIPPED_PATTERNS = ("classic.*", "settings.read")
#: It does so on these too, which shape what the model reads and have no part in a tool call.
SKIPPED_PROMPT_EVENTS = (
    "attribution.text",
    "prompt.attachment",
    "prompt.compose",
    "prompt.context",
    "prompt.section",
    "session.compact",
    "skill.prompt",
)


def sec_default_skips(event: str, tier: Tier) -> bool:
    """Whether sec-default, where it is loaded, skips this tier's hooks on an event or hook pattern."""
    return tier == "user" and (
        event in SKIPPED_PATTERNS or f"{event.partition('.')[0]}.*" in SKIPPED_PATTERNS
    )
