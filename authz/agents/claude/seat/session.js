// Which session this is and what it has cost, and the `/lastword` command.

import { ask, LOAD, tell } from './channel.js'

const FRESH_MS = 100

let id
let cleared
let isMetered = false
let reading
let usd = 0

export async function sessionId($) {
  return (id ??= await $.session.id())
}

/** /clear, /resume and a fork each give the session another id. */
export function noteSession(next, parent = id) {
  if (next !== id || parent !== id) tell({ kind: 'session', session: next, parent })
  id = next
}

export async function findParent($) {
  const { value } = await $.state.get({ plugin: 'lastword', key: 'lineage' })
  noteSession(await sessionId($), value)
}

/** A fork copies the transcript, and finds there the id of the session that it continues. */
export async function leaveLineage($) {
  const { value } = await $.state.get({ plugin: 'lastword', key: 'lineage' })
  if (value !== id) await $.state.set({ plugin: 'lastword', key: 'lineage' }, id, { lasts: 'transcript' })
}

/** What has been spent since this load of the seat, as last read. */
export const meter = () => (isMetered ? { id: LOAD, usd } : undefined)

export function startMeter($) {
  isMetered = true
  return readMeter($)
}

/** The engine's total is swapped for another whenever `startedAt` changes. Says whether the meter rose. */
export async function readMeter($) {
  if (!isMetered) return false
  const { startedAt, cost } = await $.session.usage()
  const last = reading?.startedAt === startedAt ? reading.usd : undefined
  const total = Math.max(cost?.usd ?? 0, last ?? 0)
  usd += total - (last ?? total)
  reading = { startedAt, usd: total }
  return total > last
}

/** Record what was just spent, before a kill can lose it. The next request makes up for a failure. */
export async function charge($, step) {
  try {
    if (!(await readMeter($))) return
    const report = { kind: 'spent', session: await sessionId($), meter: meter(), agent: step?.agentId }
    const { mayGoOn } = await ask($, report)
    cleared = mayGoOn && step && { turn: step.turnId, usd: report.meter.usd, at: Date.now() }
  } catch {}
}

/** Whether the authorizer has only just said that this turn may go on. That saves a quick tool a question. */
export function isCleared({ turnId }) {
  return Boolean(cleared) && cleared.turn === turnId && cleared.usd === usd && Math.abs(Date.now() - cleared.at) < FRESH_MS
}

export function addCommand($) {
  const description = 'Show the policies in force and the last decisions, or explain one'
  return $.command.register({ name: 'lastword', description, argumentHint: '[why | waiver | id]', immediate: true })
}

export async function command($, e) {
  const report = { kind: 'status', args: e.args, session: await sessionId($) }
  const { text } = await ask($, report).catch((error) => ({ text: `The authorizer is down: ${error.message}.` }))
  return { text: text ?? 'The seat has stood down, and the backstop applies the policies.', isTextDisplayOnly: true }
}
