const withPnpm = call => ({ ...call, command: call.command.replace(/^npm\b/, 'pnpm') })

export function register(on) {
  on('tool.call', { tool: 'Bash' }, ($, e, next) => next(withPnpm(e)))
}
