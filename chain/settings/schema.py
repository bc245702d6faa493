"""The keys that Claude Code knows, the shape of each, and what it does with a wrong one."""

from collections.abc import Mapping
from functools import cache

from chain.jsontext import JsonPath
from chain.shapes import (
    ANY,
    BOOLEAN,
    COUNT,
    NUMBER,
    OBJECT,
    OPTION_VALUE,
    POSITIVE,
    STRING,
    STRINGS,
    Fields,
    ListOf,
    MapOf,
    Predicate,
    Shape,
    Tagged,
    either,
    is_number,
    one_of,
)
from chain.trace import Json
from chain.versions import Since, Version


def _each(shape: Shape, keys: str) -> dict[str, Shape]:
    return dict.fromkeys(keys.split(), shape)


def _paths(value: Json, keys: str) -> dict[JsonPath, Json]:
    return {tuple(key.split(".")): value for key in keys.split()}


_DISABLE = one_of("disable")
_COMMAND = Fields(required={"type": one_of("command"), "command": STRING})
_REVISION = _each(STRING, "ref path")
_OPTIONS = MapOf(OPTION_VALUE)
_MCP_SERVER = Predicate(
    "an object with one of `serverName`, `serverCommand` and `serverUrl`",
    lambda value: (
        isinstance(value, dict) and len(value.keys() & {"serverName", "serverCommand", "serverUrl"}) == 1
    ),
)

MARKETPLACE_SOURCE = Tagged(
    "source",
    {
        "github": Fields(_REVISION, {"repo": STRING}),
        "git": Fields(_REVISION, {"url": STRING}),
        "url": Fields(required={"url": STRING}),
        "npm": Fields(required={"package": STRING}),
        "file": Fields(required={"path": STRING}),
        "directory": Fields(required={"path": STRING}),
        "settings": Fields(required={"name": STRING, "plugins": ListOf(OBJECT)}),
        "hostPattern": Fields(required={"hostPattern": STRING}),
        "pathPattern": Fields(required={"pathPattern": STRING}),
        "skills-dir": OBJECT,
        "pluginDirectory": OBJECT,
    },
)

_PERMISSIONS = {
    **_each(STRINGS, "allow ask deny additionalDirectories"),
    **_each(_DISABLE, "disableBypassPermissionsMode disableAutoMode"),
    "defaultMode": one_of("default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"),
    "blockReadsOutsideWorkingDirectories": BOOLEAN,
}
_NEWER_PERMISSIONS = {
    "webFetchAllowRulesSkipAsk": BOOLEAN,
    **_each(STRINGS, "blockReadsExemptPaths workingDirectoriesAsGiven workingDirectoriesExclude"),
}
_SANDBOX = {
    **_each(
        BOOLEAN,
        """enabled failIfUnavailable autoAllowBashIfSandboxed allowUnsandboxedCommands allowAppleEvents
        enableWeakerNestedSandbox enableWeakerNetworkIsolation""",
    ),
    "excludedCommands": STRINGS,
    "ignoreViolations": MapOf(STRINGS),
    "credentials": OBJECT,
    "network": Fields(
        {
            **_each(STRINGS, "allowedDomains deniedDomains allowUnixSockets allowMachLookup"),
            **_each(BOOLEAN, "strictAllowlist allowManagedDomainsOnly allowAllUnixSockets allowLocalBinding"),
            **_each(NUMBER, "httpProxyPort socksProxyPort"),
        }
    ),
    "filesystem": Fields(
        {
            **_each(STRINGS, "allowWrite denyWrite allowRead denyRead"),
            **_each(BOOLEAN, "allowManagedReadPathsOnly disabled"),
        }
    ),
}
_KEYS: dict[str, Shape] = {
    **_each(
        BOOLEAN,
        """agentPushNotifEnabled allowAllClaudeAiMcps allowClaudeInChromeWithManagedMcp
        allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
        alwaysThinkingEnabled autoCompactEnabled autoContinueAtUsageLimit autoDreamEnabled
        autoMemoryEnabled autoScrollEnabled autoUploadSessions awaySummaryEnabled axScreenReader
        bashEditDiffEnabled channelsEnabled disableAgentView disableAllHooks disableArtifact
        disableBundledSkills disableClaudeAiConnectors disableCommandPluginSources disableRemoteControl
        disableSideloadFlags disableSkillShellExecution disableWorkflows emojiCompletionEnabled
        enableAllProjectMcpServers enableArtifact enableWorkflows enforceAvailableModels fastMode
        fastModePerSessionOptIn fileCheckpointingEnabled forceRemoteSettingsRefresh includeCoAuthoredBy
        includeGitInstructions inputNeededNotifEnabled isolatePeerMachines precomputeCompactionEnabled
        prefersReducedMotion promptSuggestionEnabled remoteControlAtStartup respectGitignore
        respondToBashCommands showClearContextOnPlanAccept showMessageTimestamps showThinkingSummaries
        showTurnDuration skipAutoPermissionPrompt skipDangerousModePermissionPrompt
        skipWebFetchPreflight skipWorkflowUsageWarning spinnerTipsEnabled switchModelsOnFlag
        syncClaudeAiPlugins syncClaudeAiSkills syntaxHighlightingDisabled terminalProgressBarEnabled
        terminalTitleFromRename todoFeatureEnabled useAutoModeDuringPlan verbose voiceEnabled
        wheelScrollAccelerationEnabled workflowKeywordTriggerEnabled wslInheritsWindowsSettings""",
    ),
    **_each(
        STRING,
        """$schema advisorModel agent apiKeyHelper autoMemoryDirectory awsAuthRefresh
        awsCredentialExport claudeMd gcpAuthRefresh language minimumVersion model otelHeadersHelper
        outputStyle plansDirectory pluginTrustMessage prUrlTemplate processWrapper proxyAuthHelper
        requiredMaximumVersion requiredMinimumVersion timeFormat timeZone""",
    ),
    **_each(
        STRINGS,
        """allowedHttpHookUrls appendPlugins availableModels claudeMdExcludes companyAnnouncements
        deniedModels disabledMcpjsonServers enabledMcpjsonServers fallbackModel httpHookAllowedEnvVars
        pluginSuggestionMarketplaces prependPlugins""",
    ),
    **_each(
        OBJECT,
        "breakReminder env modelPicker modelPricing policyHelpers quietHours remote remoteControl "
        "voice worktree",
    ),
    # A wrong value for one of these is read as unset, and does not affect permissions.
    **_each(
        ANY,
        """allowedProviders askUserQuestionTimeout autoCompactWindow bashOutputMaxChars
        crossSessionInbound dialogExpiry editorMode effortLevel footerLinksRegexes forceLoginGatewayUrl
        gatewayInternalNetworks hooks keybindingFlavor managedMcpServers maxEffortLevel maxProseWidth
        modelProposedGoals modelSettings preferredNotifChannel promptCacheTtl spellcheck
        spinnerTipsOverride subagentPromptCacheTtl taskOutputMaxChars teammateMode theme ultracode
        viewMode vimInsertModeRemaps""",
    ),
    # The desktop app reads these from the same files.
    **_each(
        ANY,
        "browserExternalPageTools disableBrowserExternalNavigation disableMobileSimulatorTools "
        "sshHostAllowlist",
    ),
    **_each(COUNT, "cleanupPeriodDays skillListingMaxDescChars"),
    **_each(_COMMAND, "fileSuggestion statusLine subagentStatusLine"),
    **_each(_DISABLE, "disableAutoMode disableDeepLinkRegistration"),
    **_each(ListOf(MARKETPLACE_SOURCE), "blockedMarketplaces strictKnownMarketplaces"),
    **_each(ListOf(_MCP_SERVER), "allowedMcpServers deniedMcpServers"),
    **_each(one_of("first-wins", "merge"), "managedSourcesBehavior parentSettingsBehavior"),
    "allowedChannelPlugins": ListOf(ANY),
    "attribution": either("an object, true or false", BOOLEAN, Fields(_each(STRING, "commit pr"))),
    "autoMode": Fields(
        {**_each(STRINGS, "allow soft_deny hard_deny environment"), "classifyAllShell": BOOLEAN}
    ),
    "autoUpdatesChannel": one_of("latest", "stable", "rc"),
    "availableModelsMatch": one_of("prefix", "exact"),
    "daemonColdStart": one_of("transient", "ask"),
    "defaultShell": one_of("bash", "powershell"),
    "defaultView": one_of("chat", "transcript"),
    "desktopSessionCleanupPeriodDays": NUMBER,
    "enabledPlugins": MapOf(either("true or false", BOOLEAN, STRINGS)),
    "extraKnownMarketplaces": MapOf(Fields({"autoUpdate": BOOLEAN}, {"source": MARKETPLACE_SOURCE})),
    "feedbackDrafts": one_of("notify", "quiet", "off"),
    "feedbackSurveyRate": Predicate(
        "a number from 0 to 1", lambda value: is_number(value) and 0 <= value <= 1
    ),
    "forceLoginMethod": one_of("claudeai", "console", "gateway"),
    "forceLoginOrgUUID": either("a string or a list of strings", STRING, STRINGS),
    "modelOverrides": MapOf(STRING),
    "pluginConfigs": MapOf(Fields({"options": _OPTIONS, "mcpServers": MapOf(_OPTIONS)})),
    "policyHelper": Fields(required={"path": STRING}),
    "sandbox": Fields(_SANDBOX),
    "skillListingBudgetFraction": POSITIVE,
    "skillOverrides": MapOf(one_of("on", "name-only", "user-invocable-only", "off")),
    "spinnerVerbs": Fields(required={"mode": one_of("append", "replace"), "verbs": STRINGS}),
    "sshConfigs": ListOf(Fields(required=_each(STRING, "id name sshHost"))),
    "strictPluginOnlyCustomization": either("true, false or a list", BOOLEAN, ListOf(ANY)),
    "tui": one_of("default", "fullscreen"),
    "workflowSizeGuideline": one_of("unrestricted", "small", "medium", "large"),
}
_NEWER_KEYS = {
    **_each(
        BOOLEAN,
        """allowNestedModelAccessUnderForceLogin disableDirectMcpSkills disableMcpEvents
        disableReplyCheck disableWindowsBashCommandSplit idleCompaction""",
    ),
    **_each(
        ANY,
        """attributionProject attributionProjectPolicy customHeadersHelper desktopMcpServersListScope
        downloadsMirrorUrl inferenceIdpOidc lockedEffortLevel sshHostCommands""",
    ),
    "pluginRedirects": MapOf(STRING),
}

ALIASES = {
    "additionalMarketplaces": "extraKnownMarketplaces",
    "allowedMarketplaces": "strictKnownMarketplaces",
}

#: Keys that do nothing outside managed settings.
MANAGED_ONLY = frozenset(
    """allowAllClaudeAiMcps allowManagedHooksOnly allowManagedMcpServersOnly
    allowManagedPermissionRulesOnly blockedMarketplaces deniedModels
    disableCommandPluginSources disableDirectMcpSkills disableMcpEvents
    disableSideloadFlags forceRemoteSettingsRefresh managedMcpServers
    allowedProviders availableModelsMatch claudeMd lockedEffortLevel
    managedSourcesBehavior pluginRedirects policyHelper policyHelpers
    requiredMaximumVersion requiredMinimumVersion strictKnownMarketplaces
    strictPluginOnlyCustomization""".split()  # noqa: SIM905
)
#: Keys that do nothing in a project's or a local file.
NOT_FROM_PROJECTS = frozenset({"appendPlugins", "pluginConfigs", "prependPlugins"})

#: Each lock's restrictive value, which a wrong value in managed settings is read as.
LOCKS: Mapping[JsonPath, Json] = {
    **_paths(
        True,
        """allowManagedHooksOnly allowManagedMcpServersOnly allowManagedPermissionRulesOnly
        disableAgentView disableArtifact disableBundledSkills disableClaudeAiConnectors
        disableCommandPluginSources disableRemoteControl disableSideloadFlags disableSkillShellExecution
        disableWorkflows enforceAvailableModels strictPluginOnlyCustomization autoMode.classifyAllShell
        sandbox.enabled permissions.blockReadsOutsideWorkingDirectories
        permissions.blockWritesOutsideWorkingDirectories permissions.denyInsteadOfPrompting
        sandbox.network.allowManagedDomainsOnly sandbox.network.strictAllowlist
        sandbox.filesystem.allowManagedReadPathsOnly""",
    ),
    **_paths(
        False,
        """enableAllProjectMcpServers skipDangerousModePermissionPrompt skipWebFetchPreflight
        syncClaudeAiPlugins syncClaudeAiSkills useAutoModeDuringPlan sandbox.allowUnsandboxedCommands
        sandbox.autoAllowBashIfSandboxed""",
    ),
    **_paths(
        "disable",
        """disableAutoMode disableDeepLinkRegistration permissions.disableAutoMode
        permissions.disableBypassPermissionsMode""",
    ),
}
#: A wrong value for one of these in managed settings admits nothing.
ALLOWLISTS = frozenset(
    """allowedChannelPlugins allowedHttpHookUrls allowedMcpServers availableModels
    httpHookAllowedEnvVars strictKnownMarketplaces""".split()  # noqa: SIM905
)


@cache
def known_keys(version: Version) -> Mapping[str, Shape]:
    """The top-level keys that a release knows. It ignores any other key."""
    keys, permissions = dict(_KEYS), dict(_PERMISSIONS)
    if version >= Since.BLOCK_WRITES_OUTSIDE:
        permissions["blockWritesOutsideWorkingDirectories"] = BOOLEAN
    if version >= Since.DENY_INSTEAD_OF_PROMPTING:
        permissions["denyInsteadOfPrompting"] = BOOLEAN
    if version >= Since.NEWER_SETTINGS_KEYS:
        keys |= _NEWER_KEYS
        permissions |= _NEWER_PERMISSIONS
    return {**keys, "permissions": Fields(permissions)}
