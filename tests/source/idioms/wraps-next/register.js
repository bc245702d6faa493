const timed = async (record, go, event) => {
  const started = Date.now()
  try {
    return await go(event)
  } finally {
    record(Date.now() - started)
  }
}

export function register(on) {
  on('tool.*', ($, e, next) => timed(ms => $.ui.status(`${ms} ms`), next, e)).catch(($, e, next) => next(e))
}
