// The pipe to the authorizer: a child process that only this load of the seat holds.
// One line goes out, with every report that the child has not had yet, and one comes back.

import { COMMAND } from './deployment.js'

/** On the child's command line once some mod could listen in. The seat's shields match on it. */
export const SHIELDED = '--shielded'
/** Starts each line. No Python program starts so, which the gate on `process.spawn` relies on. */
export const MARK = '!'

const REPLY_MS = 8_000
const FIRST_REPLY_MS = 25_000
const MS_PER_PIECE = 2_000
// One send carries 4 MiB at most, and a character takes up to four bytes.
const PIECE = /[^]{1,1000000}/gu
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
  const { CLAUDE_PID, CLAUDE_PROJECT_DIR } = await $.process.hookEnv()
  const { value: memory } = await $.state.get({ plugin: 'lastword', key: 'memory' })
  const { token, pid } = await $.process.open({ argv: shielded ? [...COMMAND, SHIELDED] : COMMAND, cwd: '/' })
  await $.env.set('LASTWORD_SEAT', `${CLAUDE_PID}:${pid}`)
  return { token, hello: { load: LOAD, project: CLAUDE_PROJECT_DIR, memory } }
}

async function deliver($, report) {
  const reply = await exchange($, report).catch((error) => {
    if (error.isTimeout) throw error
    return exchange($, report)
  })
  if (reply.memory) await $.state.set({ plugin: 'lastword', key: 'memory' }, reply.memory)
  for (const notice of reply.notices ?? []) $.ui.log(notice)
  screens = reply.screens
  return reply
}

async function exchange($, report) {
  const current = await start($)
  const earlier = journal.filter((entry) => entry.sentTo !== current)
  const message = { n: ++sent, hello: current.hello, reports: [...earlier.map((entry) => entry.report), report] }
  const pieces = `${MARK}${JSON.stringify(message)}\n`.match(PIECE)
  let timer
  const deadline = new Promise((_, reject) => {
    const late = () => reject(Object.assign(new Error('it did not answer in time'), { isTimeout: true }))
    timer = setTimeout(late, (current.hello ? FIRST_REPLY_MS : REPLY_MS) + (pieces.length - 1) * MS_PER_PIECE)
  })
  try {
    const reply = await Promise.race([converse($, current, pieces), deadline])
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
  } finally {
    clearTimeout(timer)
  }
}

async function converse($, { token }, pieces) {
  for (const text of pieces.slice(0, -1)) await $.process.send({ token, text })
  const [reply] = await Promise.all([readLine($, token), $.process.send({ token, text: pieces.at(-1) })])
  return JSON.parse(reply)
}

async function readLine($, token) {
  const output = { stdout: '', stderr: '' }
  while (!output.stdout.endsWith('\n')) {
    const piece = await $.process.read({ token })
    if (piece.exit) throw new Error(output.stderr.trim().split('\n').at(-1) || 'it stopped')
    output[piece.stream] += piece.text
  }
  return output.stdout
}

async function discard($, { token }) {
  child = undefined
  // Either fails if the child has gone already. A frozen one heeds no other signal.
  await $.process.signal({ token, signal: 'SIGKILL' }).catch(() => {})
  await $.process.close({ token }).catch(() => {})
}
