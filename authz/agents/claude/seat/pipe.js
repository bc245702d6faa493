// The pipe to the authorizer: a child process that only this load of the seat holds.
// `lastword check` runs every other file of the seat unchanged, and replaces this one.

import { COMMAND, MARK, PRIVATE } from './deployment.js'

const REPLY_MS = 8_000
const FIRST_REPLY_MS = 25_000
const MS_PER_PIECE = 2_000
// One send carries 4 MiB at most, and a character takes up to four bytes.
const PIECE = /[^]{1,1000000}/gu

let enqueue = (call) => call()

/**
 * Make a `$` call that skips the seat's own hooks. Each of those costs a trip to the mods' thread, even if
 * its RegExp matcher misses. It then bypasses no mod, so it is only for a call that none hooks.
 */
export const unhooked = (call) => enqueue(call)

/** The engine keeps what a timer calls from that mod's hooks, so one timer makes all such calls. */
export function startUnhookedCalls() {
  const queue = []
  let wake
  setTimeout(async () => {
    enqueue = (call) =>
      new Promise((resolve) => {
        queue.push(() => resolve(Promise.resolve().then(call)))
        wake()
      })
    for (;;) {
      await new Promise((resolve) => (wake = resolve))
      for (const start of queue.splice(0)) start()
    }
  }, 0)
}

/** Start an authorizer, without waiting until it is ready. */
export async function open($, isPrivate) {
  const { CLAUDE_PID, CLAUDE_PROJECT_DIR } = await $.process.hookEnv()
  const start = () => $.process.open({ argv: isPrivate ? [...COMMAND, PRIVATE] : COMMAND, cwd: '/' })
  // A hook that hears the start would also pass on each piece of output.
  const { token, pid } = await (isPrivate ? start() : unhooked(start))
  await $.env.set('LASTWORD_SEAT', `${CLAUDE_PID}:${pid}`)
  return { token, project: CLAUDE_PROJECT_DIR }
}

/** Hand over to the backstop, which logs `why`. */
export async function handOver($, why) {
  const { CLAUDE_PID } = await $.process.hookEnv()
  await $.env.set('LASTWORD_SEAT', `${CLAUDE_PID}:down ${why.replace(/[:\s]+/g, ' ').slice(0, 300)}`)
}

/** Send one message and wait for the reply. */
export async function send($, token, message, isPrivate) {
  // No Python program starts with the mark, which the gate on `process.spawn` relies on.
  const pieces = `${MARK}${JSON.stringify(message)}\n`.match(PIECE)
  let timer
  const deadline = new Promise((_, reject) => {
    const late = () => reject(Object.assign(new Error('it did not answer in time'), { isTimeout: true }))
    timer = setTimeout(late, (message.hello ? FIRST_REPLY_MS : REPLY_MS) + (pieces.length - 1) * MS_PER_PIECE)
  })
  try {
    return await Promise.race([converse($, token, pieces, isPrivate), deadline])
  } finally {
    clearTimeout(timer)
  }
}

export async function close($, token) {
  // Either fails if the child has gone already. A frozen one heeds no other signal.
  await $.process.signal({ token, signal: 'SIGKILL' }).catch(() => {})
  await $.process.close({ token }).catch(() => {})
}

async function converse($, token, pieces, isPrivate) {
  for (const text of pieces.slice(0, -1)) await $.process.send({ token, text })
  const sendLast = () => $.process.send({ token, text: pieces.at(-1) })
  // The read stays in the hook, whose time limit leaves out only its own `$` calls.
  const [, reply] = await Promise.all([isPrivate ? sendLast() : unhooked(sendLast), readLine($, token)])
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
