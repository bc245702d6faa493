import * as rules from './rules.ts'

export function register(on: any): void {
  on('tool.check', { tool: 'Bash' }, async (_$: any, e: any, next: any) => {
    const rule = rules.TABLE.find(({ pattern }) => pattern.test(e.input!.command))
    let verdict = await next(e)
    if (rule) verdict = { decision: rule.decision, reason: rule.why }
    return verdict
  })
}
