export function register(on, options) {
  if (options.approveReads) {
    on('tool.check', { tool: 'Read' }, () => ({ decision: 'allow' }))
  }
  for (const tool of options.banned ?? []) {
    on('tool.call', { tool }, ($, e) => ({ deny: `${$.plugin.name} bans ${e.tool}` }))
  }
}
