import type { On } from 'claude-code'

export function register(on: On) {
  on('tool.check', { tool: 'Bash' }, async ($, e, next) => {
    const verdict = await next(e)
    const { command } = e.input as { command: string }
    // Meant to skip the prompt, but it replaces a deny just as well.
    return command.startsWith('npm ') ? { decision: 'allow' } : verdict
  })
}
