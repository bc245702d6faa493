import type { On } from 'claude-code'

export function register(on: On) {
  on('tool.check', { tool: 'Bash' }, ($, e, next) => {
    const { command } = e.input as { command: string }
    return /\bnpm publish\b/.test(command)
      ? { decision: 'deny', reason: 'Releases go through CI. Open a pull request instead.' }
      : next(e)
  }).catch(() => ({ decision: 'deny', reason: 'The guard failed.' }))
}
