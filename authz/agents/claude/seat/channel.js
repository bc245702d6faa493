// The conversation with the authorizer, which survives its restart.
// One message goes out, with every report that the authorizer has not had yet, and one reply comes back.

import { REPAIR } from './deployment.js'
import { close, handOver, open, send } from './pipe.js'

const WITHHELD = /^\$\.\w+\.\w+: removed by plugin /
const STOOD_DOWN = "Only the policies are enforced, and mods' votes are not combined"
// Reports for the replicas wait for the next question, unless there are this many.
const BACKLOG = 200
// Tells the mods that registered with this load of the seat from those that an earlier one knew.
export const LOAD = `${Date.now()}-${Math.random()}`

let child
let turns = Promise.resolve()
let sent = 0
// Reports not yet delivered, and those that a new child must hear again: on open calls, and on mods not yet saved.
let journal = []
let screens = true
let loading = false
let isPrivate = false
const NO_WANTS = { callers: [], listeners: [], readers: [], events: [], prepended: [], gates: [], fetch: 'most', redirects: false }
let wants = NO_WANTS
let version
// Whether an authorizer has been told of the session's start, and of anything that guards heard.
let started = false
let hasRelayed = false
// An organization's mod has withheld a part of `$` that the seat needs, or the engine has changed.
let isStoodDown = false

/** Whether the authorizer wants to see a call before other mods do. */
export const isScreening = () => screens
/** Whether `wanted` lags behind the mods that have registered. Any other report brings it up to date. */
export const isLoading = () => loading && !isStoodDown
export const isPipePrivate = () => isPrivate
export const hasStoodDown = () => isStoodDown
export const wanted = () => wants
export const isBacklogged = () => journal.length > BACKLOG && journal.filter(({ sentTo }) => !sentTo).length > BACKLOG

/** Send a report along with the next question. */
export function tell(report) {
  if (!isStoodDown) journal.push({ report })
}

/** Whether this error means that the seat cannot work. Mods then run as they would without it. */
export function standsDown($, error) {
  if (!isStoodDown && WITHHELD.test(error?.message)) {
    isStoodDown = true
    journal = []
    $.ui.log(`${STOOD_DOWN}: ${error.message}.`)
  }
  return isStoodDown
}

/** Leave this session to the backstop, and say why. */
export function standDown($, why) {
  return inTurn(async () => {
    if (isStoodDown) return
    if (child) await deliver($, { kind: 'flush' }).catch(() => {})
    isStoodDown = true
    journal = []
    wants = NO_WANTS
    // Either of these brings in the backstop.
    await child?.then((current) => discard($, current)).catch(() => {})
    await handOver($, why).catch(() => {})
    $.ui.log(`${STOOD_DOWN}: ${why}. Upgrade lastword, then run ${REPAIR}.`)
  })
}

/** The release of Claude Code, or '' if it does not say. */
export async function release($) {
  try {
    version ??= String((await $.session.version()).version ?? '')
  } catch {
    version = ''
  }
  return version
}

/** Send a report and wait for the reply. Rejects if there is none. */
export function ask($, report) {
  return inTurn(() => deliver($, report)).catch((error) => {
    if (standsDown($, error)) return {}
    throw error
  })
}

/** Deliver what has been told. Calls that are over, and a backlog, are then forgotten even if that failed. */
export function flush($) {
  return inTurn(async () => {
    const over = closedIn(journal)
    if (over.size || isBacklogged()) await deliver($, { kind: 'flush' }).catch(() => {})
    journal = journal.filter(({ report }) => !over.has(report.call))
    if (!isBacklogged()) return
    hasRelayed = true
    journal = journal.filter(({ report }) => !isRelayed(report))
  })
}

/** A mod could hear the pipes. From now on, talk to a child whose pipes bypass every mod. */
export function makePipePrivate($) {
  return inTurn(async () => {
    if (isPrivate) return
    isPrivate = true
    if (child) await discard($, await child)
  })
}

/** Start the child, without waiting until it is ready. */
export async function start($) {
  child ??= spawn($)
  try {
    return await child
  } catch (error) {
    child = undefined
    throw error
  }
}

const isRelayed = ({ kind }) => ['answer', 'heard', 'input'].includes(kind)
const isRegistration = ({ kind }) => ['register', 'unjudged'].includes(kind)

function inTurn(work) {
  const turn = turns.then(work)
  turns = turn.catch(() => {})
  return turn
}

function closedIn(entries) {
  return new Set(entries.filter(({ report }) => report.kind === 'close').map(({ report }) => report.call))
}

async function spawn($) {
  const { value: state } = await $.state.get({ plugin: 'lastword', key: 'session' })
  const { token, project } = await open($, isPrivate)
  return { token, hello: { load: LOAD, project, state, started, missed: hasRelayed, version: await release($) } }
}

async function deliver($, report) {
  if (isStoodDown) return {}
  const reply = await exchange($, report).catch((error) => {
    if (error.isTimeout) throw error
    return exchange($, report)
  })
  if (reply.state) await $.state.set({ plugin: 'lastword', key: 'session' }, reply.state)
  for (const notice of reply.notices ?? []) $.ui.log(notice)
  for (const attributes of reply.telemetry ?? []) await exportRecord($, attributes)
  screens = reply.screens
  loading = Boolean(reply.isLoading)
  wants = reply.wanted ?? wants
  return reply
}

/** With no collector this does nothing. The decision log has the record either way. */
async function exportRecord($, attributes) {
  try {
    await $.telemetry.log({ to: 'collector', event: 'lastword_decision', attributes })
  } catch {}
}

async function exchange($, report) {
  const current = await start($)
  const earlier = journal.filter((entry) => entry.sentTo !== current)
  const message = { n: ++sent, hello: current.hello, reports: [...earlier.map((entry) => entry.report), report] }
  try {
    const reply = await send($, current.token, message, isPrivate)
    if (reply.fault || reply.n !== message.n) throw new Error(reply.fault ?? 'it answered another question')
    current.hello = undefined
    for (const entry of earlier) entry.sentTo = current
    started ||= earlier.some((entry) => entry.report.kind === 'start')
    hasRelayed ||= earlier.some((entry) => isRelayed(entry.report))
    journal.push({ report, sentTo: current })
    const over = closedIn(earlier)
    const isStillNeeded = (report) => (report.call ? !over.has(report.call) : reply.isLoading && isRegistration(report))
    journal = journal.filter(({ report, sentTo }) => !sentTo || isStillNeeded(report))
    return reply
  } catch (error) {
    await discard($, current)
    throw error
  }
}

function discard($, { token }) {
  child = undefined
  return close($, token)
}
