// `$`. A call goes to Python by name with its arguments as given; only those that take or give
// something that is not data are spelled out here. Runs inside the realm.

export function makeEngine({ call, plugin, Error }) {
  const forget = (name) => (...args) => void call(name, args).catch(() => {});

  function stream(reply) {
    const result = reply.then(({ chunks: _, ...rest }) => rest);
    const pieces = async function* () {
      yield* (await reply).chunks ?? [];
      return result;
    };
    return Object.assign(pieces(), { result });
  }

  function timer(name, repeats) {
    return (ms, callback) => {
      let isLive = true;
      const wait = () =>
        call(name, [ms]).then(() => {
          if (isLive && repeats) wait();
          if (isLive) callback();
        });
      wait();
      return { cancel: () => void (isLive = false) };
    };
  }

  const abortable = (name) => (first, { signal } = {}) =>
    new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", () => reject(signal.reason ?? new Error("aborted")));
      call(name, [first]).then(resolve, reject);
    });

  const disposable = (name) => async (spec) => ({ ...await call(name, [spec]), dispose: async () => {} });
  const element = (type) => ({ children, ...props } = {}) => ({ type, props, children });

  const special = {
    "agent.call": abortable("agent.call"),
    "agent.register": disposable("agent.register"),
    "clock.after": timer("clock.after", false),
    "clock.every": timer("clock.every", true),
    "clock.sleep": abortable("clock.sleep"),
    "command.register": disposable("command.register"),
    "http.stream": (url, init) => stream(call("http.stream", [url, init])),
    "model.complete": abortable("model.complete"),
    "model.fork": abortable("model.fork"),
    "model.stream": (request) => stream(call("model.stream", [request])),
    "process.spawn": (request) => stream(call("process.spawn", [request])),
    "session.waitUntil": (_work, options) => forget("session.waitUntil")(options),
    "tool.register": disposable("tool.register"),
    "ui.invalidate": forget("ui.invalidate"),
    "ui.log": forget("ui.log"),
    "ui.notice": forget("ui.notice"),
    "ui.resolve": () => lookup(element),
    "ui.status": forget("ui.status"),
    "ui.toast": forget("ui.toast"),
  };

  // Without the exception for `then`, awaiting one of these objects would be taken for a call.
  function lookup(make, known = {}) {
    return new Proxy({ __proto__: null, ...known }, {
      get: (made, key) => typeof key !== "string" || key === "then" ? undefined : made[key] ??= make(key),
    });
  }

  const noun = (name) =>
    lookup((verb) => special[`${name}.${verb}`] ?? ((...args) => call(`${name}.${verb}`, args)));
  return { engine: lookup(noun, { plugin: Object.freeze(plugin) }), stream };
}
