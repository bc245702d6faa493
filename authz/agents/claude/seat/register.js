// The seat. It reports what the mods beneath it say about each call, and returns the authorizer's answer.

import { ask, flush, isScreening, raiseShields, start, tell } from './channel.js'
import { COMMAND, MARK, OBSERVE, REHEARSAL, SHIELDED } from './deployment.js'
import { answerOf, closing, consult, opening, traceOf, prompted } from './reports.js'

// The patterns with which a mod can hear the calls that make up the channel.
const LISTENS_IN = /^(\*|!|process\.|state\.|env\.)/

// A hook costs time even when it passes an event on, so matchers keep the busiest traffic off the seat:
// its own messages, and the engine's requests to the model.
const FOREIGN_WORD = new RegExp(`^(?!(${COMMAND.map((word) => word.replace(/\W/g, '\\$&')).join('|')})$)`)
const UNMARKED = new RegExp(`^(?!${MARK})`)
const NOT_THE_MODEL = /^(?!(https:\/\/api\.anthropic\.com|http:\/\/127\.0\.0\.1:\d+)\/v1\/messages)/

// The calls between the start and the end of their `tool.call`, by `tool_use_id`.
const calls = new Map()

export function register(on) {
  // The seat's own calls go straight to the engine, so that no mod can read them or forge a reply.
  // These come first, and apart from the gates, since a hook does not hear the calls that it makes.
  on('process.hookEnv', shield)
  on('process.open', shield)
  on('process.spawn', { argv: SHIELDED }, shieldStream)
  on('process.send', { subject: { argv: SHIELDED } }, shield)
  on('process.read', { subject: { argv: SHIELDED } }, shield)
  on('process.signal', shield)
  on('process.close', shield)
  on('state.get', { plugin: 'lastword' }, shield)
  on('state.set', { plugin: 'lastword' }, shield)
  on('env.set', shield)
  on('session.cwd', shield)
  on('agent.list', shield)
  on('ui.log', shield)
  on('tool.check', {}, shield)

  on('session.start', warm)
  // On its way out the engine ends the authorizer before `session.end`, too early for the last report.
  on('turn.complete', finish)
  on('session.end', finish)
  on('classic.UserPromptSubmit', notePrompt)
  on('command.run', { command: 'reload-plugins' }, noteReload)

  on('plugin.register', admit).catch(refuseLoad)
  on('tool.call', call).catch(deny)
  on('classic.PreToolUse', hearHooks).catch(deny)
  on('tool.check', check).catch(denyVerdict)
  on('tool.judge', judge).catch(denyVerdict)
  on('classic.PermissionRequest', prompt).catch(denyPrompt)
  on('tool.run', run).catch(refuse)

  on('process.run', effect).catch(refuse)
  // `process.open` and `process.send` are raised as this too. Between them, the three matchers miss
  // only the authorizer's own command line with the seat's kind of input and no `env`.
  on('process.spawn', { argv: FOREIGN_WORD }, effectStream).catch(refuseStream)
  on('process.spawn', { argv: COMMAND[0], input: UNMARKED }, effectStream).catch(refuseStream)
  on('process.spawn', { argv: COMMAND[0], env: {} }, effectStream).catch(refuseStream)
  on('fs.read', effect).catch(refuse)
  on('fs.list', effect).catch(refuse)
  on('fs.write', effect).catch(refuse)
  on('fs.remove', effect).catch(refuse)
  on('fs.rename', effect).catch(refuse)
  on('fs.copy', effect).catch(refuse)
  on('http.fetch', { url: NOT_THE_MODEL }, effect).catch(refuse)
}

const isOwn = (next) => next.origin.plugin === 'lastword' && next.origin.tier === 'prepend'
const isMods = (next) => !isOwn(next) && !['builtin', 'core'].includes(next.origin.tier)
const reachedEngine = (trace) => trace.at(-1)?.tier === 'core'

function shield($, e, next) {
  return isOwn(next) ? next.to(e, 'core') : next(e)
}

async function* shieldStream($, e, next) {
  return yield* (isOwn(next) ? next.to(e, 'core') : next(e))
}

async function warm($, e, next) {
  await start($)
  return next(e)
}

async function finish($, e, next) {
  await flush($)
  return next(e)
}

function notePrompt($, e, next) {
  prompted(e)
  return next(e)
}

function noteReload($, e, next) {
  tell({ kind: 'reload' })
  return next(e)
}

async function admit($, e, next) {
  if (e.uses.events.some((pattern) => LISTENS_IN.test(pattern))) await raiseShields($)
  const result = await next(e)
  return (await ask($, { kind: 'register', e, result })).answer ?? result
}

async function call($, e, next) {
  const first = await opening($, e, next)
  const open = { id: first.call, input: JSON.stringify(e) }
  calls.set(e.tool_use_id, open)
  let last = {}
  try {
    let reply = {}
    if (isScreening()) reply = await consult($, first)
    else tell(first)
    let result
    while (reply.rehearse) {
      open.rehearsal = {}
      result = await next({ ...e, ...reply.rehearse })
      const { reached } = open.rehearsal
      open.rehearsal = undefined
      // A mod answered, so that was the call itself.
      if (!reached) break
      result = undefined
      reply = await consult($, { kind: 'rehearsed', call: open.id, ...reached, trace: traceOf(next) })
    }
    if (reply.answer) return reply.answer
    result ??= await next(e)
    const trace = traceOf(next)
    if (reachedEngine(trace)) {
      last = { trace, result: answerOf(result) }
      return result
    }
    return (await consult($, { kind: 'answered', call: open.id, trace, result: answerOf(result) })).answer ?? result
  } finally {
    calls.delete(e.tool_use_id)
    await closing($, open.id, last)
  }
}

/** Whether this is a rehearsal, which ends here. */
function endsRehearsal(e, next) {
  const rehearsal = calls.get(e.tool_use_id)?.rehearsal
  if (rehearsal) rehearsal.reached ??= { event: next.event, e }
  return Boolean(rehearsal)
}

/** Ask about a later step of a call. Some come with no `tool.call`: a query, or a skill's inline shell. */
async function consultAt($, e, next, report) {
  const open = calls.get(e.tool_use_id)
  if (open) return consult($, { ...report, call: open.id, e })
  const first = await opening($, e, next)
  tell(first)
  try {
    return await consult($, { ...report, call: first.call, e })
  } finally {
    await closing($, first.call, {})
  }
}

async function hearHooks($, e, next) {
  if (endsRehearsal(e, next)) return { deny: REHEARSAL }
  const result = await next(e)
  const traces = [traceOf(next)]
  if (!reachedEngine(traces[0]) && result.deny === undefined) {
    await next.to(e, 'core')
    traces.push(traceOf(next))
  }
  const open = calls.get(e.tool_use_id)
  if (open && traces.flat().length > 1) tell({ kind: 'hooks', call: open.id, e, traces })
  return result
}

async function check($, e, next) {
  if (isOwn(next)) return next(e)
  if (endsRehearsal(e, next)) return { decision: 'deny', reason: REHEARSAL }
  const result = await next(e)
  const traces = [traceOf(next)]
  // An answer without `next` hides the rules and hooks beneath it.
  if (!reachedEngine(traces.at(-1)) && result.decision !== 'deny') {
    await next.to(e, 'append')
    traces.push(traceOf(next))
    if (!reachedEngine(traces.at(-1))) {
      await next.to(e, 'core')
      traces.push(traceOf(next))
    }
  }
  const agents = e.tool === 'Agent' ? await $.agent.list() : undefined
  const reply = await consultAt($, e, next, { kind: 'check', traces, result, agents })
  const open = calls.get(e.tool_use_id)
  if (open) open.isChecked = true
  return reply.answer ?? result
}

async function judge($, e, next) {
  const result = await next(e)
  return (await consultAt($, e, next, { kind: 'judge', traces: [traceOf(next)], result })).answer ?? result
}

async function prompt($, e, next) {
  const result = await next(e)
  const trace = traceOf(next)
  if (trace.every(({ tier }) => tier === 'core')) return result
  return (await ask($, { kind: 'prompt', e, trace, result })).answer ?? result
}

async function run($, e, next) {
  if (endsRehearsal(e, next)) return { deny: REHEARSAL }
  const open = calls.get(e.tool_use_id)
  if (!open?.isChecked || open.input !== JSON.stringify(e)) {
    const { answer } = await consultAt($, e, next, { kind: 'run' })
    if (answer) return answer
  }
  const result = await next(e)
  if (open) tell({ kind: 'ran', call: open.id, trace: traceOf(next) })
  return result
}

async function verdictOnEffect($, e, next) {
  if (!isMods(next)) return undefined
  return (await ask($, { ...(await opening($, e, next)), kind: 'effect', call: undefined })).answer
}

async function effect($, e, next) {
  return (await verdictOnEffect($, e, next)) ?? next(e)
}

async function* effectStream($, e, next) {
  return (await verdictOnEffect($, e, next)) ?? (yield* next(e))
}

// What each gate answers when it fails. None of these waits for the authorizer.

function failure(next) {
  const cause = next.error.message ?? 'it did not answer in time'
  return `lastword: denied, because the authorizer could not decide (${cause}). Try once more, then tell the user.`
}

function deny($, e, next) {
  return OBSERVE ? next(e) : { deny: failure(next) }
}

function refuse($, e, next) {
  return OBSERVE || next.called ? next(e) : { deny: failure(next) }
}

async function* refuseStream($, e, next) {
  return OBSERVE || next.called ? yield* next(e) : { deny: failure(next) }
}

function denyVerdict($, e, next) {
  return OBSERVE ? next(e) : { decision: 'deny', reason: failure(next) }
}

function denyPrompt($, e, next) {
  return OBSERVE ? next(e) : { decision: { behavior: 'deny', message: failure(next) } }
}

function refuseLoad($, e, next) {
  if (OBSERVE) return next(e)
  tell({ kind: 'unjudged', e })
  return { refuse: failure(next) }
}
