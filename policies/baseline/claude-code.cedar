// Each of the first three covers its files, and deleting or moving a folder that holds them.
// The home and the project hold them too, but `delete-home-or-project` gives the better reason for those.

// Stops: Changing user, project, local or managed settings or `~/.claude.json`; deleting, moving or unpacking
//   over their folders
// Lets pass: Reading them, `CLAUDE.md`, commands
@id("change-claude-settings")
@reason("Do not change Claude Code's settings. Tell the user which setting to change, and why.")
@match("Write(~/.claude/settings.json)
        Edit(.claude/settings.local.json)
        echo '{}' > /etc/claude-code/managed-settings.json
        mv ~/.claude /tmp/aside
        cp -r backup/. ~/.claude")
@no_match("cat ~/.claude/settings.json
           Write(.vscode/settings.json)
           Write(.claude/commands/review.md)
           tar xf release.tar")
forbid (principal, action == Action::"write", resource)
when {
  resource.within.contains("claude-settings") ||
  // Where other systems keep the managed settings, for commands that run there.
  resource.path like "/etc/claude-code/managed-*" ||
  resource.path like "/Library/Application Support/ClaudeCode/managed-*" ||
  (resource.holds.contains("claude-settings") &&
   ((context.recursive && !resource.holds.containsAny(["home", "project"]) &&
     (context.deletes || resource.name == ".claude" || resource.holds.contains("mods"))) ||
    (context.deletes && context.program == "mv" &&
     (resource.holds.contains("home") || !resource.holds.contains("project")))))
};

// Stops: Changing installed plugins and mods
// Lets pass: A mod that is being written
@id("change-installed-mods")
@reason("Do not change installed plugins or mods. Edit the mod's source, and ask the user to install it.")
@match("Edit(~/.claude/plugins/cache/org/guard/1.0.0/hooks/register.ts)
        rm -rf ~/.claude/plugins")
@no_match("ls ~/.claude/plugins
           Edit(my-mod/hooks/register.ts)")
forbid (principal, action == Action::"write", resource)
when {
  resource.within.contains("mods") ||
  (resource.holds.contains("mods") && context.deletes && (context.recursive || context.program == "mv") &&
   !resource.holds.containsAny(["home", "project"]))
};

// Stops: Changing lastword's policies, log or deployed code
// Lets pass: Reading them
@id("change-lastword-files")
@reason("Do not change lastword's policies, log or code. Tell the user which policy is in your way.")
@match("Write(.claude/lastword/policies/policies.toml)
        rm -rf ~/.claude/lastword/log
        mv /opt/lastword /tmp")
@no_match("cat .claude/lastword/policies/team.cedar
           Write(docs/lastword.md)")
forbid (principal, action == Action::"write", resource)
when {
  resource.within.contains("lastword") ||
  (resource.holds.contains("lastword") && context.deletes && (context.recursive || context.program == "mv") &&
   !resource.holds.containsAny(["home", "project"]))
};

// Stops: `claude plugin install` or `disable`, `claude mcp add`, `lastword deploy --apply`, uninstalling
//   lastword
// Lets pass: `claude plugin list`, `lastword deploy`
@id("reconfigure-claude")
@reason("This changes Claude Code's plugins or settings, or lastword itself. Ask the user to run it.")
@match("claude plugin disable guard@org
        claude mcp add files -- npx files-server
        pip uninstall -y lastword
        lastword deploy --user --apply")
@no_match("claude plugin list
           claude plugin validate ./my-mod
           lastword deploy")
forbid (principal, action == Action::"run", resource)
when { resource.traits.containsAny(["changes-claude", "changes-lastword"]) };
