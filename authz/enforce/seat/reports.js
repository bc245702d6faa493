// What the seat says about a call. The authorizer reads it in authz/enforce/authorizer.py.

import { ask, forget, tell } from './channel.js'
import { OBSERVE } from './deployment.js'

let opened = 0

/** The first report on a call, and the handle that the later ones carry. */
export async function opening($, e, next) {
  const [cwd, session] = await Promise.all([$.session.cwd(), $.session.id()])
  return { kind: 'open', call: ++opened, event: next.event, e, origin: next.origin, cwd, session }
}

/** One pass through the mods beneath. Inputs and tool results are left out, for they can be large. */
export function passOf(next) {
  return next.trace.map(({ index, plugin, tier, outcome, reason, returned }) => {
    return { index, plugin, tier, outcome, reason, returned: returned && answerOf(returned) }
  })
}

export function answerOf({ decision, reason, rule, hook, setting, plugin, allow, ask, deny, isError }) {
  return { decision, reason, rule, hook, setting, plugin, allow, ask, deny, isError }
}

/** Ask about a call. The authorizer may first want the engine's own verdict on some input. */
export async function consult($, report) {
  try {
    let reply = await ask($, report)
    while (reply.query) {
      const verdict = await $.tool.check(reply.query)
      reply = await ask($, { kind: 'queried', call: report.call, verdict })
    }
    return reply
  } catch (error) {
    tell({ kind: 'fault', call: report.call, message: error.message })
    if (OBSERVE) return {}
    throw error
  }
}

/** The last report on a call, from which it is logged. */
export function closing($, call, report) {
  return ask($, { kind: 'close', call, ...report }).finally(() => forget(call))
}
