// What the seat says about a call. Each report's type is in messages.py.

import { ask, flush, isShielded, tell } from './channel.js'
import { OBSERVE } from './deployment.js'

const FLUSH_MS = 500

let opened = 0
let flushing
let session

/** A prompt says which session it is in, for /clear starts another, and in which permission mode. */
export function prompted({ session_id, permission_mode }) {
  session = session_id
  tell({ kind: 'mode', mode: permission_mode })
}

/** The first report on a call, and the handle that the later ones carry. */
export async function opening($, e, next) {
  session ??= await $.session.id()
  const cwd = await $.session.cwd()
  return { kind: 'open', call: ++opened, event: next.event, e, origin: next.origin, cwd, session }
}

/** One pass through the mods beneath. Inputs and tool results are left out, for they can be large. */
export function traceOf(next) {
  return next.trace.map(({ index, plugin, tier, outcome, reason, returned }) => {
    return { index, plugin, tier, outcome, reason, returned: returned && answerOf(returned) }
  })
}

export function answerOf({ decision, reason, rule, hook, setting, plugin, allow, ask, deny, isError }) {
  return { decision, reason, rule, hook, setting, plugin, allow, ask, deny, isError }
}

/** Ask about a call. The authorizer may first want the engine's own verdict on some input. */
export async function consult($, report) {
  let reply
  try {
    reply = await ask($, report)
    while (reply.query) {
      const verdict = await $.tool.check(reply.query)
      reply = await ask($, { kind: 'queried', call: report.call, verdict })
    }
    return reply
  } catch (error) {
    // The next authorizer must know of the call, to log that it was refused.
    if (!reply && report.kind === 'open') tell(report)
    tell({ kind: 'fault', call: report.call, message: error.message })
    if (OBSERVE) return {}
    throw error
  }
}

/** The last report on a call, from which it is logged. It goes with the next question, if one comes soon. */
export async function closing($, call, report) {
  tell({ kind: 'close', call, ...report })
  // What a timer calls passes none of the seat's own hooks, and so none of its shields.
  if (isShielded()) return flush($)
  clearTimeout(flushing)
  flushing = setTimeout(() => isShielded() || flush($), FLUSH_MS)
}
