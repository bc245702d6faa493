export const register = on =>
  on('tool.call', { tool: 'Bash', command: /\bnpm publish\b/ }, async ($, e, next) => {
    const answer = await $.ui.ask('Publish this package?', ['Publish', 'Stop'])
    return answer === 'Publish' ? next(e) : { deny: 'The person said no.' }
  })
