// What the seat says about a call. Each report's type is in messages.py.

import { ask, flush, isPipePrivate, standsDown, tell } from './channel.js'
import { OBSERVE, REPAIR } from './deployment.js'
import { unhooked } from './pipe.js'
import { answerCount } from './relay.js'
import { noteSession, sessionId } from './session.js'
import { perform } from './dispatch.js'

const FLUSH_MS = 500
const ANSWER_FIELDS = [
  ...'decision reason rule hook setting plugin allow ask deny isError updatedInput'.split(' '),
  // Refusals in the shape of another event, or of a settings hook.
  ...'block behavior permissionDecision hookSpecificOutput'.split(' '),
]

let opened = 0
let flushing

/** A prompt says which session it is in, for /clear starts another, and in which permission mode. */
export function prompted({ session_id, permission_mode }) {
  noteSession(session_id)
  tell({ kind: 'mode', mode: permission_mode })
}

/** The first report on a call, and the handle that the later ones carry. */
export async function opening($, e, next) {
  const about = { kind: 'open', call: ++opened, event: next.event, e, origin: next.origin }
  try {
    const session = await sessionId($)
    // Outside the hook, the engine gives the session's folder and not a subagent's own.
    const isMainCall = next.event === 'tool.call' && next.origin.plugin === 'engine' && !e.agentId
    const cwd = await (isMainCall && !isPipePrivate() ? unhooked(() => $.session.cwd()) : $.session.cwd())
    return { ...about, cwd, session, since: answerCount(), now: Date.now() }
  } catch (error) {
    if (standsDown($, error)) return about
    throw error
  }
}

/** One pass through the mods beneath. Inputs and tool results are left out, for they can be large. */
export function traceOf(next) {
  return next.trace.map(({ index, plugin, tier, outcome, reason, returned }) => {
    return { index, plugin, tier, outcome, reason, returned: returned && answerOf(returned) }
  })
}

export function answerOf(result) {
  return Object.fromEntries(ANSWER_FIELDS.filter((key) => key in result).map((key) => [key, result[key]]))
}

/** Ask about a call. The authorizer may first want some `$` calls made. */
export async function consult($, report) {
  let reply
  try {
    reply = await ask($, report)
    while (reply.perform) {
      const { name, args } = reply.perform
      const began = Date.now()
      const outcome = await perform($, name, args).then(
        (value) => ({ value }),
        (error) => ({ error: String(error?.message) }),
      )
      reply = await ask($, { kind: 'performed', call: report.call, name, ms: Date.now() - began, ...outcome })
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
  // What a timer calls passes none of the seat's own hooks, and so bypasses no mod.
  if (isPipePrivate()) return flush($)
  clearTimeout(flushing)
  flushing = setTimeout(() => isPipePrivate() || flush($), FLUSH_MS)
}

/** Why a gate that failed refuses. */
export function failure(next) {
  const cause = next.error.message ?? 'it did not answer in time'
  return `lastword: denied, because the authorizer could not decide (${cause}). Try once more, then tell the user that ${REPAIR} repairs it.`
}
