// lastword for pi. It asks the authorizer about each call and imposes the answer, and holds no policy.

import { spawn, spawnSync } from 'node:child_process'
import { randomUUID } from 'node:crypto'
import { createInterface } from 'node:readline'

const TIMEOUT_MS = 8000
const [PROGRAM, ...ARGUMENTS] = COMMAND

const refusal = (error) =>
  `lastword: denied, because the authorizer could not decide (${error.message}). ` +
  `Try once more, then tell the user that \`${REPAIR}\` repairs it.`

function parseReply(line, n) {
  const reply = JSON.parse(line)
  if (reply.n !== n) throw new Error(reply.fault ?? 'it answered another question')
  return reply
}

/** One child process, which is replaced after any fault. It does not keep pi from ending. */
class Authorizer {
  #child
  #turns = Promise.resolve()
  #sent = 0

  start(cwd) {
    if (this.#child) return this.#child
    const child = spawn(PROGRAM, ARGUMENTS, { cwd, windowsHide: true })
    const state = (this.#child = { child, errors: '' })
    const fail = (error) => {
      if (this.#child === state) this.#child = undefined
      child.kill('SIGKILL')
      state.reject?.(error)
    }
    state.fail = fail
    createInterface({ input: child.stdout }).on('line', (line) => (state.resolve ?? fail)(line))
    child.stderr.on('data', (text) => (state.errors = `${state.errors}${text}`.slice(-400)))
    child.on('error', fail).on('close', () => fail(new Error(state.errors.trim() || 'it ended')))
    child.stdin.on('error', () => {})
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref?.()
    return state
  }

  ask(message) {
    const turn = this.#turns.then(() => this.#exchange(message))
    this.#turns = turn.catch(() => {})
    return turn
  }

  /** For a caller that cannot wait. It takes a process of its own. */
  askNow(message) {
    const input = `${JSON.stringify({ ...message, n: 0 })}\n`
    const done = spawnSync(PROGRAM, ARGUMENTS, { cwd: message.cwd, input, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' })
    if (done.error) throw done.error
    return parseReply(done.stdout, 0)
  }

  stop() {
    this.#child?.child.stdin.end()
    this.#child = undefined
  }

  async #exchange(message) {
    const state = this.start(message.cwd)
    const n = ++this.#sent
    const timer = setTimeout(() => state.fail(new Error('it did not answer in time')), TIMEOUT_MS)
    try {
      const line = new Promise((resolve, reject) => Object.assign(state, { resolve, reject }))
      state.child.stdin.write(`${JSON.stringify({ ...message, n })}\n`)
      return parseReply(await line, n)
    } catch (error) {
      state.fail(error)
      throw error
    } finally {
      clearTimeout(timer)
      state.resolve = state.reject = undefined
    }
  }
}

function frozen(value) {
  if (value && typeof value === 'object') Object.values(Object.freeze(value)).forEach(frozen)
  return value
}

/** From now on, a field of `input` changes only if `judge` does not throw on the result. */
function watch(input, optional, judge) {
  const values = { ...input }
  Object.values(values).forEach(frozen)
  for (const key of new Set([...Object.keys(values), ...optional])) {
    Object.defineProperty(input, key, {
      enumerable: key in values,
      configurable: !(key in values),
      get: () => values[key],
      set(value) {
        if (value === values[key]) return
        judge({ ...values, [key]: (value = frozen(structuredClone(value))) })
        values[key] = value
        Object.defineProperty(input, key, { enumerable: true, configurable: false })
      },
    })
  }
  Object.preventExtensions(input)
}

export default function lastword(pi) {
  const authorizer = new Authorizer()
  // The calls that were let through and have not ended, and whether their output is wanted.
  const open = new Map()
  // What the model sent. pi runs that if an earlier extension has replaced `event.input` as a whole.
  const sent = new Map()
  const meter = { meter: randomUUID(), usd: 0 }
  let hasWarned = false
  let isCapped = false

  function about(ctx, id) {
    const parent = ctx.sessionManager.getHeader()?.parentSession?.match(/_([^_]+)\.jsonl$/)?.[1]
    return { id, session: ctx.sessionManager.getSessionId(), parent, cwd: ctx.cwd, canAsk: ctx.hasUI }
  }

  function say(ctx, text) {
    if (ctx.hasUI) ctx.ui.notify(text, 'warning')
    else console.error(text)
  }

  async function ask(ctx, message) {
    const reply = await authorizer.ask(message)
    if (reply.notice && !hasWarned) say(ctx, `lastword: the decision log cannot be written: ${reply.notice}`)
    hasWarned ||= Boolean(reply.notice)
    return reply
  }

  const tell = (ctx, id, message) => ask(ctx, { ...about(ctx, id), ...message }).catch(() => {})
  const isLetThrough = async (ctx, { decision, reason }, subject) =>
    decision === 'allow' || (decision === 'ask' && (await ctx.ui.confirm(reason, subject)))

  function judgeRewrite(message, input) {
    const { decision, reason } = authorizer.askNow({ ...message, kind: 'rewrite', input, canAsk: false })
    if (decision !== 'allow') throw new Error(`${reason} An extension made that of the input after it was passed.`)
  }

  async function judgeCall({ toolCallId: id, toolName: tool, input }, ctx) {
    const message = { ...about(ctx, id), kind: 'call', tool }
    if (!OBSERVE) {
      const schema = pi.getAllTools().find(({ name }) => name === tool)?.parameters
      watch(input, Object.keys(schema?.properties ?? {}), (changed) => judgeRewrite(message, changed))
    }
    const reply = await ask(ctx, { ...message, input: structuredClone(input), sent: sent.get(id) })
    if (await isLetThrough(ctx, reply, `${tool} ${JSON.stringify(input.command ?? input, null, 2)}`)) {
      return void open.set(id, reply.wantsOutput)
    }
    if (reply.decision === 'ask') await tell(ctx, id, { kind: 'end', outcome: 'declined' })
    return { block: true, reason: `${reply.reason}${reply.decision === 'ask' ? ' The user said no.' : ''}` }
  }

  pi.on('session_start', (event, ctx) => void authorizer.start(ctx.cwd))
  pi.on('session_shutdown', () => authorizer.stop())
  pi.on('tool_execution_start', ({ toolCallId: id, args }) => void sent.set(id, structuredClone(args)))
  pi.on('tool_call', (event, ctx) =>
    judgeCall(event, ctx).catch((error) => (OBSERVE ? undefined : { block: true, reason: refusal(error) })),
  )
  pi.on('tool_result', async ({ toolCallId: id, toolName: tool, input, content }, ctx) => {
    const output = open.get(id) ? content.map(({ text }) => text ?? '').join('\n').slice(0, MAX_OUTPUT) : undefined
    if (open.delete(id)) await tell(ctx, id, { kind: 'end', outcome: 'ran', tool, input, output })
  })
  // A call that ends with no result was blocked by another extension.
  pi.on('tool_execution_end', async ({ toolCallId: id }, ctx) => {
    sent.delete(id)
    if (open.delete(id)) await tell(ctx, id, { kind: 'end', outcome: 'stopped' })
  })

  pi.on('message_end', async ({ message }, ctx) => {
    const usd = message.role === 'assistant' && message.usage?.cost?.total
    if (usd) await tell(ctx, '', { kind: 'spent', ...Object.assign(meter, { usd: meter.usd + usd }) })
  })
  pi.on('turn_start', async (event, ctx) => {
    const id = randomUUID()
    // With no cap to keep, an outage stops only the tools, so that the model can say why.
    const reply = await ask(ctx, { ...about(ctx, id), kind: 'request' }).catch((error) => {
      return { isCapped, isOpen: isCapped && !OBSERVE, decision: 'deny', reason: refusal(error) }
    })
    isCapped = reply.isCapped
    if (!reply.isOpen) return
    const goesOn = await isLetThrough(ctx, reply, 'Go on?')
    await tell(ctx, id, { kind: 'end', outcome: goesOn ? 'ran' : 'stopped' })
    if (goesOn) return
    say(ctx, reply.reason)
    ctx.abort()
  })
}
