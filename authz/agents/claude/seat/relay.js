// Passing events on: past the mods for the seat's own, and for others with a report to the replicas.

import { ask, flush, isBacklogged, isLoading, tell, wanted } from './channel.js'

// The calls whose event is on its way straight to the engine.
const direct = new Set()
let answers = 0

const keyOf = (e, next) => `${next.event} ${e.tool_use_id}`
const hasPrepended = (next) => wanted().prepended.includes(next.event)

export const isOwn = (next) => next.origin.plugin === 'lastword' && next.origin.tier === 'prepend'
/** How many answers to guards' `$` calls have been reported. */
export const answerCount = () => answers

export function bypass($, e, next) {
  return isOwn(next) ? next.to(e, 'core') : next(e)
}

export async function* bypassStream($, e, next) {
  return yield* (isOwn(next) ? next.to(e, 'core') : next(e))
}

// A jump to `core` leaves in the other prepended mods. So where they hook the event, the seat first jumps
// to `user`. The engine allows that only because this hook spells it out: it does not look into helpers.
export function bypassCheck($, e, next) {
  if (!isOwn(next)) return next(e)
  return hasPrepended(next) ? next.to(e, 'user') : next.to(e, 'core')
}

/** Get the engine's own answer, with no mod hearing. */
export async function toEngine(e, next) {
  if (!hasPrepended(next) || !e.tool_use_id) return next.to(e, 'core')
  direct.add(keyOf(e, next))
  try {
    return await next.to(e, 'user')
  } finally {
    direct.delete(keyOf(e, next))
  }
}

/** The second half of that jump. */
export function bypassPrepended($, e, next) {
  return isOwn(next) || direct.has(keyOf(e, next)) ? next.to(e, 'core') : next(e)
}

export function relay($, e, next) {
  return isOwn(next) ? next.to(e, 'core') : passOn($, e, next)
}

export async function noteVariable($, e, next) {
  if (isOwn(next)) return next.to(e, 'core')
  const result = await next(e)
  // Also while no guard is known, for one may load later.
  if (result.deny === undefined) tell({ kind: 'variable', name: e.name, value: e.value })
  if (isBacklogged()) await flush($)
  return result
}

export function noteInput($, e, next) {
  if (wanted().listeners.includes(e.plugin)) tell({ kind: 'input', mod: e.plugin })
  return next(e)
}

/** `next(e)`, with a report on what a guard was answered, and on what each guard that keeps state heard. */
export async function passOn($, e, next, call) {
  if (isLoading()) await ask($, { kind: 'flush' }).catch(() => {})
  const since = answers
  try {
    const result = await next(e)
    tellAnswer(e, next, { result })
    return result
  } catch (error) {
    tellAnswer(e, next, { error: String(error?.message) })
    throw error
  } finally {
    tellHeard(e, next, since, call)
    if (isBacklogged()) await flush($)
  }
}

export function tellAnswer(e, next, outcome) {
  const { event, origin } = next
  const isStep = event.startsWith('classic.') || event === 'tool.run' || (event === 'tool.check' && e.tool_use_id)
  if (isStep || !wanted().callers.includes(origin.plugin)) return
  const sent = event === 'fs.write' ? { path: e.path } : e
  tell({ kind: 'answer', n: ++answers, now: Date.now(), mod: origin.plugin, event, e: sent, ...outcome })
}

function tellHeard(e, next, since, call) {
  const { listeners, readers } = wanted()
  if (!listeners.length) return
  const { trace } = next
  const mods = trace.flatMap(({ plugin, reason, received }, at) => {
    if (!listeners.includes(plugin)) return []
    if (reason) return next.event.startsWith('classic.') ? [{ plugin, e, beneath: {}, skipped: true }] : []
    const beneath = trace.slice(at + 1).find(({ returned }) => returned !== undefined)?.returned ?? {}
    const isUnread = ['tool.call', 'tool.run'].includes(next.event) && !readers.includes(plugin)
    return [{ plugin, e: received, beneath: isUnread ? { isError: beneath.isError, deny: beneath.deny } : beneath }]
  })
  if (mods.length) tell({ kind: 'heard', of: call, event: next.event, origin: next.origin, since, now: Date.now(), mods })
}
