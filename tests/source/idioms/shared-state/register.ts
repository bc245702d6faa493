import type { Register } from 'claude-code'

export const register: Register = on => {
  const verdicts = new Map<string, { decision: 'deny'; reason: string }>()

  on('tool.call', { tool: 'Bash' }, async (_, e, next) => {
    if (e.command.includes('deploy')) verdicts.set(e.tool_use_id, { decision: 'deny', reason: 'Frozen.' })
    try {
      return await next(e)
    } finally {
      verdicts.delete(e.tool_use_id)
    }
  })

  on('tool.check', (_, e, next) => verdicts.get(e.tool_use_id ?? '') ?? next(e))
}
