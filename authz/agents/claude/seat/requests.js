// The gates on requests to the model and on agents' starts. Each is added only if a policy needs it.

import { ask, tell, wanted } from './channel.js'
import { OBSERVE } from './deployment.js'
import { failure } from './reports.js'
import { charge, isCleared, meter, readMeter, sessionId } from './session.js'

// A host that approves a question without choosing gives its first answer.
const ANSWERS = ['Stop', 'Go on']

let spawns = 0

/** Why it is refused, if it is. The engine has no prompt for these events, so the seat asks the person. */
async function refusalOf($, next, about) {
  const report = { ...about, event: next.event, origin: next.origin, session: await sessionId($), meter: meter() }
  let reply = await ask($, report)
  if (reply.question) {
    const answer = await $.ui.ask(reply.question.text, ANSWERS).catch(() => {})
    reply = await ask($, { ...report, approved: answer === ANSWERS[1] ? reply.question.about : [] })
  }
  return reply.answer?.deny
}

async function agentFacts($) {
  return { agents: await $.agent.list(), cwd: await $.session.cwd() }
}

/** An answer that sends no request, and ends the turn. */
async function* ended({ turnId, index }, text) {
  yield { kind: 'text', index: 0, text }
  yield { kind: 'stop', stopReason: 'end_turn', usage: null }
  return { turnId, index, answer: text, toolUses: [], stopReason: 'end_turn', usage: null }
}

export async function* step($, e, next) {
  if (e.index === 0) await readMeter($)
  // A forking skill raises no `agent.spawn`, and no agent's model is known before its first request.
  const start = e.agentId && e.index === 0 && wanted().gates.includes('agent.spawn') ? await agentFacts($) : {}
  const about = { kind: 'request', agent: e.agentId, model: e.model, ...start }
  const refusal = !isCleared(e) && (await refusalOf($, next, about))
  if (refusal) return yield* ended(e, refusal)
  const result = yield* next(e)
  await charge($, e)
  return result
}

export async function compact($, e, next) {
  await readMeter($)
  const refusal = await refusalOf($, next, { kind: 'request', agent: e.agentId })
  if (refusal) return { skip: refusal }
  return charged($, await next(e))
}

/** The organization's guards and filters must go on working, so their calls are only counted. */
export async function modelCall($, e, next) {
  await readMeter($)
  const refusal = next.origin.tier === 'user' && (await refusalOf($, next, { kind: 'request' }))
  return refusal ? { deny: refusal } : charged($, await next(e))
}

async function charged($, result) {
  await charge($)
  return result
}

export async function spawn($, e, next) {
  const key = `${Date.now()}-${++spawns}`
  const refusal = await refusalOf($, next, { kind: 'spawn', key, e: { ...e, prompt: undefined }, ...(await agentFacts($)) })
  if (refusal) return { deny: refusal }
  let result
  try {
    return (result = await next(e))
  } finally {
    tell({ kind: 'spawned', key, agent: result?.agentId, model: result?.model })
  }
}

// Until an authorizer has answered, every gate is there in case it is needed, and refuses nothing.
const isOpen = (next) => OBSERVE || next.called || !wanted().gates.includes(next.event)

export async function* refuseStep($, e, next) {
  return yield* (isOpen(next) ? next(e) : ended(e, failure(next)))
}

export function refuseCompaction($, e, next) {
  return isOpen(next) ? next(e) : { skip: failure(next) }
}

export function refuseRequest($, e, next) {
  return isOpen(next) || (next.event !== 'agent.spawn' && next.origin.tier !== 'user') ? next(e) : { deny: failure(next) }
}
