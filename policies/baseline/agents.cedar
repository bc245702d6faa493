// Stops: `--dangerously-skip-permissions`, `--yolo` and their like; another settings folder, as by
//   `PI_CODING_AGENT_DIR=...`
// Lets pass: Starting an agent with its checks on
@id("start-unguarded-agent")
@ask
@reason("This starts an agent with its checks off. Leave that option or variable out, or get the user's consent.")
@match("claude -p tidy --dangerously-skip-permissions
        codex exec --yolo tidy
        HOME=/tmp/empty claude -p -- --version
        PI_CODING_AGENT_DIR=/tmp/empty pi -p tidy
        npx @earendil-works/pi-coding-agent -ne")
@no_match("claude -p tidy
           codex exec tidy
           CODEX_HOME=~/.codex codex exec tidy
           unset CLAUDE_CONFIG_DIR; claude -p tidy
           HOME=/tmp/empty claude --version
           CLAUDE_CONFIG_DIR=$(mktemp -d) claude plugin validate .
           PI_CODING_AGENT_DIR=/tmp/a ls; pi -p tidy")
forbid (principal, action == Action::"run", resource)
when { resource.traits.contains("starts-unguarded-agent") };

// Stops: The settings and hooks of Codex, Gemini, Cursor and others
// Lets pass: Their instructions, like `AGENTS.md`
@id("change-agent-settings")
@ask
@reason("This changes another agent's settings or hooks. Tell the user what to change, or get their consent.")
@match("Write(~/.codex/hooks.json)
        gemini mcp add files npx files-server")
@no_match("cat ~/.codex/config.toml
           Write(.cursor/rules/style.mdc)")
forbid (principal, action in [Action::"run", Action::"write"], resource)
when {
  (resource is Program && resource.traits.contains("changes-agent")) ||
  (resource is Path && resource.kinds.contains("agent-settings"))
}
unless { context has program && ["mkdir", "touch", "chmod"].contains(context.program) };
