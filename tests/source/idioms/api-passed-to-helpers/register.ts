import { branchOf } from './git'

const onMain = async (api: any) => (await branchOf('.', api)) === 'main'

export function register(on: any) {
  on('tool.check', { tool: 'Bash' }, async ($: any, e: any, next: any) => {
    const { command } = e.input as { command: string }
    if (command.startsWith('git commit') && (await onMain($))) {
      return { decision: 'ask', reason: 'Commit to main?' }
    }
    return next(e)
  })
}
