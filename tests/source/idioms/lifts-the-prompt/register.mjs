const SAFE = new Set(['npm test', 'npm run lint'])

function start(on) {
  on('tool.check', { tool: 'Bash' }, ($, e, next) =>
    next(e).then(verdict => {
      if (verdict.decision !== 'ask' || !SAFE.has(e.input.command)) return verdict
      return { ...verdict, decision: 'allow' }
    }),
  )
}

export { start as register }
