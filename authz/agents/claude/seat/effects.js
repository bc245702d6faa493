// The gates on what happens with no tool call: a mod's own calls on `$`, and a file named with `@`.

import { ask, wanted } from './channel.js'
import { MANAGED, OBSERVE } from './deployment.js'
import { isOwn, passOn, tellAnswer } from './relay.js'
import { failure, opening } from './reports.js'

const READS = ['fs.read', 'fs.list', 'fs.ancestors', 'wasm.compile']
const REDIRECTS = [301, 302, 303, 307, 308]
const MOST_REDIRECTS = 5
// A longer stream is not kept for a guard's replica.
const MOST_CHUNKS = 200

const isMods = (next) => !isOwn(next) && !['builtin', 'core'].includes(next.origin.tier)

async function refusalOf($, e, next) {
  const { answer } = await ask($, { ...(await opening($, e, next)), kind: 'effect', call: undefined })
  if (answer) tellAnswer(e, next, { result: answer })
  return answer
}

export async function effect($, e, next) {
  if (isOwn(next)) return next.to(e, 'core')
  // What is written is no concern of the policies, and may be large.
  const judged = { ...e, text: undefined, base64: undefined }
  return (isMods(next) && (await refusalOf($, judged, next))) || passOn($, e, next)
}

export async function* effectStream($, e, next) {
  const refusal = isMods(next) && (await refusalOf($, e, next))
  if (refusal || !wanted().callers.includes(next.origin.plugin)) return refusal || (yield* next(e))
  const pieces = next(e)
  const chunks = []
  try {
    for (let piece = await pieces.next(); ; piece = await pieces.next()) {
      if (piece.done) {
        const result = { value: { ...piece.value?.value, chunks } }
        if (chunks.length < MOST_CHUNKS) tellAnswer(e, next, { result: piece.value?.deny ? piece.value : result })
        return piece.value
      }
      if (chunks.length < MOST_CHUNKS) chunks.push(piece.value)
      yield piece.value
    }
  } catch (error) {
    tellAnswer(e, next, { error: String(error?.message) })
    throw error
  } finally {
    await pieces.return?.()
  }
}

export async function mention($, e, next) {
  return (await refusalOf($, e, next)) ?? passOn($, e, next)
}

/** Which files this reads shows only in its result. */
export async function ancestors($, e, next) {
  if (isOwn(next)) return next.to(e, 'core')
  const result = await passOn($, e, next)
  const paths = isMods(next) && result.value?.flatMap(({ parts }) => parts.map(({ path }) => path))
  return (paths?.length && (await refusalOf($, { ...e, paths }, next))) || result
}

/** The engine follows redirects unseen. Where a policy limits what mods fetch, the seat follows them itself. */
export async function fetchGate($, e, next) {
  if (isOwn(next)) return next.to(e, 'core')
  if (!isMods(next)) return next(e)
  const refusal = await refusalOf($, e, next)
  if (refusal || !wanted().redirects || e.init?.redirect === 'manual') return refusal ?? passOn($, e, next)
  let request = { ...e, init: { ...e.init, redirect: 'manual' } }
  let result = await next(request)
  for (let hops = 0; REDIRECTS.includes(result.value?.status) && result.value.headers.location; hops++) {
    if (hops === MOST_REDIRECTS) return { deny: `more than ${MOST_REDIRECTS} redirects` }
    request = redirected(request, result.value)
    result = (await refusalOf($, { ...request, isRedirect: true }, next)) ?? (await next.to(request, 'core'))
  }
  tellAnswer(e, next, { result })
  return result
}

/** The next request, by the Fetch standard's rules. */
function redirected({ url, init }, { status, headers }) {
  const target = new URL(headers.location, url)
  const method = init.method?.toUpperCase() ?? 'GET'
  const dropsBody = (status === 303 && method !== 'HEAD') || (status <= 302 && method === 'POST')
  const leaves = target.origin !== new URL(url).origin
  const isDropped = (name) =>
    (dropsBody && /^content-/i.test(name)) || (leaves && /^(host|cookie|(proxy-)?authorization)$/i.test(name))
  const { body, auth, ...rest } = init
  return {
    url: target.href,
    init: {
      ...rest,
      ...(dropsBody ? { method: 'GET' } : body === undefined ? {} : { body }),
      ...(leaves || auth === undefined ? {} : { auth }),
      headers: Object.fromEntries(Object.entries(init.headers ?? {}).filter(([name]) => !isDropped(name))),
    },
  }
}

export function refuse($, e, next) {
  return OBSERVE || next.called ? next(e) : { deny: failure(next) }
}

/**
 * While the authorizer is down no tool call runs, but filters and guards must go on working. So only what
 * an organization's policies may be there to stop is refused: a user's mod that does more than read.
 */
function isRefusedUnjudged(next) {
  return MANAGED && !OBSERVE && !next.called && next.origin.tier === 'user' && !READS.includes(next.event)
}

export function refuseEffect($, e, next) {
  return isRefusedUnjudged(next) ? { deny: failure(next) } : next(e)
}

export async function* refuseStream($, e, next) {
  return isRefusedUnjudged(next) ? { deny: failure(next) } : yield* next(e)
}
