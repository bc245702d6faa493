// On a release that was not checked, the seat tests what it relies on, and stands down if that fails.
// The probes are queries that go straight to the engine, so nothing runs, nobody is asked and no mod hears.

import { ask, hasStoodDown, release, standDown } from './channel.js'
import { CHECKED } from './deployment.js'
import { isOwn } from './relay.js'

export const PROBE = /lastword-self-test/
const REFUSAL = 'lastword-self-test'
const OUTCOMES = ['passed', 'returned', 'kept', 'skipped', 'caught', 'expired', 'rejected']
const TIERS = ['prepend', 'user', 'append', 'builtin', 'core']
// Each call of these passes every gate.
const GATED = ['Bash', 'PowerShell', 'Read', 'Write', 'Edit']

let isWatching = false
// The probe that is under way, and what its hook saw.
let probe

const rank = (version) => version.replace(/\d+/g, (part) => part.padStart(9, '0'))

export async function isChecked($) {
  const version = await release($)
  return /^\d+\.\d+\.\d+$/.test(version) && rank(CHECKED[0]) <= rank(version) && rank(version) <= rank(CHECKED[1])
}

export async function runSelfTest($) {
  const fault = await firstFault($).catch((error) => `its check failed (${error?.message})`)
  probe = undefined
  if (fault) return fallBack($, fault)
  isWatching = !hasStoodDown()
  if (isWatching && !(await release($))) {
    $.ui.log('This Claude Code does not say which release it is. The seat has tested what it relies on, and enforces.')
  }
}

/** Only a real call shows the gates in turn, since any other would be heard by hooks and mods. */
export async function watchGates($, e, next, open, result) {
  if (!isWatching || next.origin.plugin !== 'engine' || !GATED.includes(e.tool) || result.isError || result.deny) return
  const missed = !open.wasChecked ? 'tool.check' : !open.wasAtRun ? 'tool.run' : undefined
  if (missed) await fallBack($, `a ${e.tool} call ran without passing ${missed}`)
}

async function fallBack($, fault) {
  const version = await release($)
  await standDown($, `on ${version ? `Claude Code ${version}` : 'this unnamed release of Claude Code'}, ${fault}`)
}

async function firstFault($) {
  if (!Array.isArray(await $.agent.list())) return 'the list of agents has another shape'
  if (typeof (await $.session.cwd()) !== 'string') return "the session's folder has another shape"
  let tool = 'Read'
  for (const throws of [false, true]) {
    probe = { throws }
    const query = () => $.tool.check({ tool, input: { file_path: `/${REFUSAL}` } })
    // A rule or a flag may have taken that tool away, or every tool.
    const verdict = await query().catch(async () => (tool = (await $.tool.list())[0]?.name) && query())
    if (!tool) break
    if (!probe.seen) return 'tool.check is not raised'
    if (probe.seen.fault) return probe.seen.fault
    if (verdict.decision !== 'deny' || !verdict.reason?.includes(REFUSAL)) {
      return throws ? 'a gate that fails does not deny' : "the seat's deny does not hold"
    }
  }
  probe = {}
  const refusal = await $.fs.read(`/${REFUSAL}`).then(() => '', (error) => error.message)
  if (!probe.seen || !refusal.includes('is only a test')) return "the seat's deny of a mod's call does not hold"
  await ask($, { kind: 'flush' })
}

function faultIn(e, next, result) {
  if (!isOwn(next)) return 'the seat is not in the prepend tier'
  if (typeof e.tool !== 'string' || !['allow', 'ask', 'deny'].includes(result?.decision)) return 'tool.check has another shape'
  const { trace } = next
  const last = trace?.at(-1)
  const isLink = ({ index, plugin, tier, outcome }, at) =>
    index === trace[0].index + at && typeof plugin === 'string' && TIERS.includes(tier) && OUTCOMES.includes(outcome)
  const isEngine = last?.tier === 'core' && last.returned?.decision === result.decision && last.received?.tool === e.tool
  if (!isEngine || !trace.every(isLink)) return 'next.trace has another shape'
  if (trace[0].index !== 1) return 'a mod sits above the seat'
}

const isProbe = (next) => probe && next.origin.plugin === 'lastword'

export async function probeCheck($, e, next) {
  if (!isProbe(next)) return next(e)
  const result = await next(e)
  probe.seen = { fault: faultIn(e, next, result) }
  if (probe.throws) throw new Error('this failure is only a test')
  return { decision: 'deny', reason: REFUSAL }
}

export function probeCaught($, e, next) {
  return isProbe(next) ? { decision: 'deny', reason: REFUSAL } : next(e)
}

export function probeEffect($, e, next) {
  if (!isProbe(next)) return next(e)
  probe.seen = {}
  return { deny: 'this refusal is only a test' }
}
