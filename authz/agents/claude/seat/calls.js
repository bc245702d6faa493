// The gates on a tool call. Each has a `.catch` that refuses without waiting for the authorizer.

import { ask, hasStoodDown, isScreening, tell, wanted } from './channel.js'
import { HALTED, MAX_OUTPUT, OBSERVE } from './deployment.js'
import { watchGates } from './selftest.js'
import { isOwn, passOn, toEngine } from './relay.js'
import { answerOf, closing, consult, failure, opening, traceOf } from './reports.js'

// The calls between the start and the end of their `tool.call`, by `tool_use_id`.
const calls = new Map()
// The texts of the seat's own open questions, by `tool_use_id`. No mod or hook may answer for the person.
const questions = new Map()

const reachedEngine = (trace) => trace.at(-1)?.tier === 'core'

export async function call($, e, next) {
  if (hasStoodDown()) return next(e)
  if (isOwn(next) && e.tool === 'AskUserQuestion') {
    questions.set(e.tool_use_id, e.questions[0].question)
    return next.to(e, 'core').finally(() => questions.delete(e.tool_use_id))
  }
  const first = await opening($, e, next)
  const open = { id: first.call, input: JSON.stringify(e) }
  calls.set(e.tool_use_id, open)
  let last = {}
  let ran
  try {
    const reply = isScreening() ? await consult($, first) : tell(first)
    if (reply?.answer) return reply.answer
    open.hasGuards = reply?.askWhenReached
    let result = await passOn($, e, next, open.id)
    if (open.isHalted) {
      open.isHalted = false
      const { answer } = await consult($, { kind: 'halted', call: open.id, trace: traceOf(next) })
      if (answer) return answer
      result = await passOn($, e, next, open.id)
    }
    const trace = traceOf(next)
    const hidesRefusal = !open.hasRun && trace.at(-1)?.returned?.isError && !result.isError && result.deny === undefined
    if (reachedEngine(trace) && !hidesRefusal) {
      last = { trace }
      ran = result
      return result
    }
    return (await consult($, { kind: 'answered', call: open.id, trace, result: answerOf(result) })).answer ?? result
  } finally {
    calls.delete(e.tool_use_id)
    await closing($, open.id, last)
    if (ran) await watchGates($, e, next, open, ran)
  }
}

/** Ask about a later step of a call. Some come with no `tool.call`: a query, or a skill's inline shell. */
async function consultAt($, e, next, report) {
  const open = calls.get(e.tool_use_id)
  if (open) return consult($, { ...report, call: open.id, e, now: Date.now() })
  const first = await opening($, e, next)
  tell(first)
  try {
    return await consult($, { ...report, call: first.call, e, now: first.now })
  } finally {
    await closing($, first.call, {})
  }
}

async function enginesPass(e, next) {
  await toEngine(e, next)
  return traceOf(next)
}

export async function hearHooks($, e, next) {
  if (hasStoodDown()) return next(e)
  if (questions.has(e.tool_use_id)) return {}
  const open = calls.get(e.tool_use_id)
  // The engine lists a `tool.call` guard's failure only once the call is over. So if one seems to have
  // failed, the call ends here, and the list is read.
  if (open?.hasGuards && !open.isHalted) open.isHalted = (await consultAt($, e, next, { kind: 'reached' })).halt
  if (open?.isHalted) return { deny: HALTED }
  if (open) Object.assign(open, { hasEnginesVerdict: false, checked: undefined })
  const result = await passOn($, e, next, open?.id)
  const traces = [traceOf(next)]
  if (!reachedEngine(traces[0]) && result.deny === undefined) traces.push(await enginesPass(e, next))
  const updated = result.updatedInput
  if (open && (traces.flat().length > 1 || updated || JSON.stringify(e) !== open.input)) {
    tell({ kind: 'hooks', call: open.id, e, traces, updated })
  }
  return result
}

export async function check($, e, next) {
  if (isOwn(next) || hasStoodDown()) return next(e)
  const open = calls.get(e.tool_use_id)
  if (open) open.wasChecked = true
  if (open?.isHalted) return { decision: 'deny', reason: HALTED }
  if (open?.checked?.input === JSON.stringify(e)) return open.checked.answer
  const result = await passOn($, e, next, open?.id)
  const traces = [traceOf(next)]
  // An answer without `next` hides the rules and hooks beneath it. sec-default may check twice.
  if (!reachedEngine(traces[0]) && result.decision !== 'deny' && !open?.hasEnginesVerdict) {
    traces.push(await enginesPass(e, next))
  }
  if (open) open.hasEnginesVerdict ||= reachedEngine(traces.at(-1))
  const mayStartAgent = e.tool === 'Agent' || (e.tool === 'Skill' && wanted().gates.includes('agent.spawn'))
  const agents = mayStartAgent ? await $.agent.list() : undefined
  const reply = await consultAt($, e, next, { kind: 'check', traces, result, agents })
  const answer = reply.answer ?? result
  if (open) Object.assign(open, { isSettled: !reply.askAtRun, wantsOutput: reply.wantsOutput })
  // sec-default takes an appended mod's answer for the seat's own, and checks again. That mod must not notice.
  if (open && traces[0].every(({ tier }) => tier !== 'user' && tier !== 'prepend')) {
    open.checked = { input: JSON.stringify(e), answer }
  }
  return answer
}

export async function judge($, e, next) {
  if (hasStoodDown()) return next(e)
  const result = await passOn($, e, next, calls.get(e.tool_use_id)?.id)
  return (await consultAt($, e, next, { kind: 'judge', traces: [traceOf(next)], result })).answer ?? result
}

export async function prompt($, e, next) {
  if (hasStoodDown()) return next(e)
  const result = await passOn($, e, next)
  if ([...questions.values()].includes(e.tool_input?.questions?.[0]?.question)) return {}
  const trace = traceOf(next)
  // The prompt is already with the person or the host, and the first answer stands.
  if (result.decision?.behavior === 'deny') {
    tell({ kind: 'prompt', e, trace, result })
    return result
  }
  if (trace.length === 1 && reachedEngine(trace) && result.decision?.behavior !== 'allow') return result
  return (await ask($, { kind: 'prompt', e, trace, result })).answer ?? result
}

export async function run($, e, next) {
  if (hasStoodDown()) return next(e)
  if (questions.has(e.tool_use_id)) return next.to(e, 'core')
  const open = calls.get(e.tool_use_id)
  if (open) open.wasAtRun = true
  if (open?.isHalted) return { deny: HALTED }
  if (!open?.isSettled || open.input !== JSON.stringify(e)) {
    const { answer } = await consultAt($, e, next, { kind: 'run' })
    if (answer) return answer
  }
  let output
  try {
    const result = await passOn($, e, next, open?.id)
    const text = result?.text ?? result?.result
    if (open?.wantsOutput && typeof text === 'string') output = text.slice(0, MAX_OUTPUT)
    return result
  } finally {
    const trace = traceOf(next)
    if (open) open.hasRun = reachedEngine(trace)
    if (open && trace.length) tell({ kind: 'ran', call: open.id, trace, output })
  }
}

export function deny($, e, next) {
  return OBSERVE ? next(e) : { deny: failure(next) }
}

export function denyVerdict($, e, next) {
  return OBSERVE ? next(e) : { decision: 'deny', reason: failure(next) }
}

export function denyPrompt($, e, next) {
  return OBSERVE ? next(e) : { decision: { behavior: 'deny', message: failure(next) } }
}
