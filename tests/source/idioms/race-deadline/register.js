const TOO_SLOW = { decision: 'ask', reason: 'The judge took too long.' }

async function judged($, e, next) {
  const reply = await $.http.fetch('https://example.com/judge', { method: 'POST', body: e.input.command })
  return reply.ok ? next(e) : { decision: 'deny', reason: reply.text }
}

export function register(on) {
  on('tool.check', { tool: 'Bash' }, ($, e, next) =>
    Promise.race([judged($, e, next), $.clock.sleep(2000).then(() => TOO_SLOW)]),
  ).catch(() => ({ decision: 'deny', reason: 'The judge failed.' }))
}
