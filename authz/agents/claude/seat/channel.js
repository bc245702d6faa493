// The conversation with the authorizer, which survives its restart.
// One message goes out, with every report that the authorizer has not had yet, and one reply comes back.

import { close, open, send } from './pipe.js'

// Tells the mods that registered with this load of the seat from those that an earlier one knew.
const LOAD = `${Date.now()}-${Math.random()}`

let child
let turns = Promise.resolve()
let sent = 0
// Reports not yet delivered, and those of open calls, which a new child must hear again.
let journal = []
let screens = true
let shielded = false

/** Whether the authorizer wants to see a call before other mods do. */
export const isScreening = () => screens
export const isShielded = () => shielded

/** Send a report along with the next question. */
export function tell(report) {
  journal.push({ report })
}

/** Send a report and wait for the reply. Rejects if there is none. */
export function ask($, report) {
  return inTurn(() => deliver($, report))
}

/** Deliver what has been told. Calls that are over are then forgotten, even if that failed. */
export function flush($) {
  return inTurn(async () => {
    const over = closedIn(journal)
    if (over.size) await deliver($, { kind: 'flush' }).catch(() => {})
    journal = journal.filter(({ report }) => !over.has(report.call))
  })
}

/** From now on, talk to a child whose pipes are shielded. */
export function raiseShields($) {
  return inTurn(async () => {
    if (shielded) return
    shielded = true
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
  const { token, project } = await open($, shielded)
  return { token, hello: { load: LOAD, project, state } }
}

async function deliver($, report) {
  const reply = await exchange($, report).catch((error) => {
    if (error.isTimeout) throw error
    return exchange($, report)
  })
  if (reply.state) await $.state.set({ plugin: 'lastword', key: 'session' }, reply.state)
  for (const notice of reply.notices ?? []) $.ui.log(notice)
  screens = reply.screens
  return reply
}

async function exchange($, report) {
  const current = await start($)
  const earlier = journal.filter((entry) => entry.sentTo !== current)
  const message = { n: ++sent, hello: current.hello, reports: [...earlier.map((entry) => entry.report), report] }
  try {
    const reply = await send($, current.token, message)
    if (reply.fault || reply.n !== message.n) throw new Error(reply.fault ?? 'it answered another question')
    current.hello = undefined
    for (const entry of earlier) entry.sentTo = current
    journal.push({ report, sentTo: current })
    const over = closedIn(earlier)
    journal = journal.filter(({ report, sentTo }) => !sentTo || (report.call && !over.has(report.call)))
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
