// The seat. It reports what the mods beneath it say about each call, and returns the authorizer's answer.

import { call, check, deny, denyPrompt, denyVerdict, hearHooks, judge, prompt, run } from './calls.js'
import { ask, flush, makePipePrivate, tell, wanted } from './channel.js'
import { COMMAND, MARK, PRIVATE } from './deployment.js'
import { ancestors, effect, effectStream, fetchGate, mention, refuse, refuseEffect, refuseStream } from './effects.js'
import { runSelfTest, isChecked, PROBE, probeCaught, probeCheck, probeEffect } from './selftest.js'
import { startUnhookedCalls } from './pipe.js'
import { noteVariable, bypassPrepended, passOn, bypass, bypassCheck, bypassStream } from './relay.js'
import { prompted } from './reports.js'
import { compact, modelCall, refuseCompaction, refuseRequest, refuseStep, spawn, step } from './requests.js'
import { addCommand, charge, command, findParent, leaveLineage, noteSession, startMeter } from './session.js'
import { addRelay } from './dispatch.js'

// The patterns with which a mod can hear the seat's pipe, or its question for a call's folder.
const LISTENS_IN = /^(\*|!|process\.|state\.|env\.|session\.(cwd|\*))/

// These keep the seat's own messages, and the engine's requests to the model, away from the gates.
const FOREIGN_WORD = new RegExp(`^(?!(${COMMAND.map((word) => word.replace(/\W/g, '\\$&')).join('|')})$)`)
const UNMARKED = new RegExp(`^(?!${MARK})`)
const NOT_THE_MODEL = /^(?!(https:\/\/api\.anthropic\.com|http:\/\/127\.0\.0\.1:\d+)\/v1\/messages)/
const EVERY_GATE = ['meter', 'session.usage', 'turn.step', 'session.compact', 'model.complete', 'model.classify', 'model.fork', 'agent.spawn']

export function register(on) {
  startUnhookedCalls()
  on('tool.check', { input: { file_path: PROBE } }, probeCheck).catch(probeCaught)
  on('fs.read', { path: PROBE }, probeEffect)

  // The seat's own calls go straight to the engine, so that no mod can read them or forge a reply.
  // These come first, and apart from the gates, since a hook does not hear the calls that it makes.
  on('process.hookEnv', bypass)
  on('process.open', bypass)
  on('process.spawn', { argv: PRIVATE }, bypassStream)
  on('process.send', { subject: { argv: PRIVATE } }, bypass)
  on('process.read', { subject: { argv: PRIVATE } }, bypass)
  on('process.signal', bypass)
  on('process.close', bypass)
  on('state.get', { plugin: 'lastword' }, bypass)
  on('state.set', { plugin: 'lastword' }, bypass)
  on('env.set', noteVariable)
  on('session.cwd', bypass)
  on('session.id', bypass)
  on('session.version', bypass)
  on('settings.read', bypass)
  on('agent.list', bypass)
  on('ui.log', bypass)
  on('command.register', bypass)
  on('tool.check', {}, bypassCheck)

  // Every mod has registered by now, and this is the last chance to add a hook.
  on('session.start', async ($, e, next) => {
    // If this fails, so does the first call, which says why.
    const gates = await ask($, { kind: 'flush' }).then(() => wanted().gates, () => EVERY_GATE)
    const { events, prepended, fetch } = wanted()
    if (gates.includes('session.usage')) on('session.usage', bypass)
    if (gates.includes('meter')) {
      on('turn.step', step).catch(refuseStep)
      await startMeter($).catch(() => {})
    } else if (gates.includes('turn.step')) {
      on('turn.step', { agentId: /./, index: 0 }, step).catch(refuseStep)
    }
    if (gates.includes('session.compact')) on('session.compact', compact).catch(refuseCompaction)
    if (gates.includes('model.complete')) on('model.complete', modelCall).catch(refuseRequest)
    if (gates.includes('model.classify')) on('model.classify', modelCall).catch(refuseRequest)
    if (gates.includes('model.fork')) on('model.fork', modelCall).catch(refuseRequest)
    if (gates.includes('agent.spawn')) on('agent.spawn', spawn).catch(refuseRequest)
    for (const event of events) addRelay(on, event)
    if (prepended.includes('tool.check')) on('tool.check', {}, bypassPrepended)
    if (prepended.includes('classic.PreToolUse')) on('classic.PreToolUse', {}, bypassPrepended)
    if (fetch === 'all') on('http.fetch', fetchGate).catch(refuseEffect)
    if (fetch === 'most') on('http.fetch', { url: NOT_THE_MODEL }, fetchGate).catch(refuseEffect)
    if (!(await isChecked($))) {
      on('tool.list', bypass)
      await runSelfTest($)
    }
    const configs = await $.settings.read({ source: 'flag' }).then((flagged) => flagged?.pluginConfigs, () => false)
    tell({ kind: 'start', events, prepended, fetch, gates, configs })
    await findParent($).catch(() => {})
    await addCommand($).catch(() => {})
    return passOn($, e, next)
  })
  on('classic.SessionStart', noteStart)
  on('classic.UserPromptSubmit', notePrompt)
  on('command.run', { command: 'reload-plugins' }, noteReload)
  on('command.run', { command: 'lastword' }, command)
  // On its way out the engine ends the authorizer before `session.end`, too early for the last report.
  on('turn.complete', finish)
  on('session.end', finish)

  on('plugin.register', admit).catch(admitUnjudged)
  on('tool.call', call).catch(deny)
  on('classic.PreToolUse', hearHooks).catch(deny)
  on('tool.check', check).catch(denyVerdict)
  on('tool.judge', judge).catch(denyVerdict)
  on('classic.PermissionRequest', prompt).catch(denyPrompt)
  on('tool.run', run).catch(refuse)
  on('prompt.mention', mention).catch(refuse)

  on('process.run', effect).catch(refuseEffect)
  // `process.open` and `process.send` are raised as this too. Between them, the three matchers miss
  // only the authorizer's own command line with the seat's kind of input and no `env`.
  on('process.spawn', { argv: FOREIGN_WORD }, effectStream).catch(refuseStream)
  on('process.spawn', { argv: COMMAND[0], input: UNMARKED }, effectStream).catch(refuseStream)
  on('process.spawn', { argv: COMMAND[0], env: {} }, effectStream).catch(refuseStream)
  on('fs.read', effect).catch(refuseEffect)
  on('fs.list', effect).catch(refuseEffect)
  on('fs.write', effect).catch(refuseEffect)
  on('fs.remove', effect).catch(refuseEffect)
  on('fs.rename', effect).catch(refuseEffect)
  on('fs.copy', effect).catch(refuseEffect)
  on('fs.ancestors', ancestors).catch(refuseEffect)
  on('config.set', effect).catch(refuseEffect)
  on('audio.play', effect).catch(refuseEffect)
  on('wasm.compile', effect).catch(refuseEffect)
}

function noteStart($, e, next) {
  noteSession(e.session_id)
  return passOn($, e, next)
}

async function finish($, e, next) {
  if (e.agentId) tell({ kind: 'agent-end', agent: e.agentId })
  await charge($)
  await flush($)
  return passOn($, e, next)
}

async function notePrompt($, e, next) {
  prompted(e)
  await leaveLineage($).catch(() => {})
  return passOn($, e, next)
}

function noteReload($, e, next) {
  tell({ kind: 'reload' })
  return next(e)
}

async function admit($, e, next) {
  if (e.uses.events.some((pattern) => LISTENS_IN.test(pattern))) await makePipePrivate($)
  const result = await next(e)
  return (await ask($, { kind: 'register', e, result })).answer ?? result
}

/** Only a policy keeps a mod out. It may be a filter that the machine relies on. */
async function admitUnjudged($, e, next) {
  const result = await next(e)
  tell({ kind: 'unjudged', e, result })
  return result
}
