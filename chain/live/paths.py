"""The paths on a scenario's machine."""

HOME = "/home/dev"
PROJECT = f"{HOME}/project"

#: The folder that holds the mods of each origin. All but `sideload` are directory marketplaces.
MOD_FOLDERS = {"org": "/opt/org", "market": f"{HOME}/market", "sideload": f"{HOME}/side"}

SETTINGS_FILES = {
    "managed": "/etc/claude-code/managed-settings.json",
    "user": f"{HOME}/.claude/settings.json",
    "project": f"{PROJECT}/.claude/settings.json",
    "local": f"{PROJECT}/.claude/settings.local.json",
}

#: Where the sandbox shows the binary.
CLAUDE = "/engine/claude"
