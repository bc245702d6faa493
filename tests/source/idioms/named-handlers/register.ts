import type { EngineInterface, Register } from 'claude-code'

const WIPES = /\brm\s+-[a-z]*r/

async function judge($: EngineInterface, e: any, next: any) {
  if (!WIPES.test(e.command)) return next(e)
  $.ui.toast('A recursive delete was refused')
  return { deny: 'Delete files one at a time.' }
}

const refuse = (_: unknown, e: any, next: any) => (next.called ? next(e) : { deny: 'The guard failed.' })

export const register: Register = on => {
  on('tool.call', { tool: 'Bash' }, judge).catch(refuse)
}
