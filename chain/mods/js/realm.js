// A mod's side of the pipe: `on`, `next`, and the messages that carry them. Runs inside the realm.
//
// In:   [now, "run", frame, handler, e, about]   [now, "abort", frame]
//       [now, "resolve" | "reject", request, {value?, trace?, tracked?}]
// Out:  ["on", pattern, matcher]   ["catch", hook]   ["spent", ms]
//       ["next", request, frame, {e?, tier?}]   ["call", request, name, args]   ["awaited", request]
//       ["done", frame, result]   ["handed-on", frame, null]   ["fail", frame, message]   ["read", frame]
//
// A frame is one run of a handler. Frame 0 is the loading of the module. A handler has "handed-on" if it
// returns the very object that `next` last gave it. "read" says that it looked into a `tracked` result.

export function realm(native, installGlobals, makeEngine, plain, lockDown) {
  const { Array, Error, JSON, Map, Math, Object, Promise, RegExp, Set, String, TypeError } = globalThis;
  const CORE_NOUNS = "agent clock command env fs http mcp model process prompt session settings state store tool ui"
    .split(" ");
  const handlers = new Map();
  const frames = new Map();
  const waiting = new Map();
  const clock = { now: 0, spent: 0 };
  let outbox = [];
  let requests = 0;
  let hooks = 0;
  let setup, $, Controller, create;

  const post = (...message) => void outbox.push(JSON.stringify(message));
  const hooksError = (message) => Object.assign(new Error(message), { name: "HooksError" });

  function describe(error) {
    try {
      return String(error instanceof Error ? error.message : error);
    } catch {
      return "a value that cannot be shown";
    }
  }

  function frozen(value) {
    if (typeof value !== "object" || value === null) return value;
    for (const key of Object.keys(value)) frozen(value[key]);
    return Object.freeze(value);
  }

  // Python is told once something waits for a call's value. Until then no outcome can hang on it.
  class Reply extends Promise {
    #request;
    static to(request, executor) {
      const reply = new Reply(executor);
      reply.#request = request;
      return reply;
    }
    then(onValue, onError) {
      const derived = super.then(onValue, onError);
      if (!onValue) derived.#request = this.#request;
      else if (this.#request) post("awaited", this.#request);
      return derived;
    }
  }

  function call(name, args) {
    const request = ++requests;
    return Reply.to(request, (resolve, reject) => {
      post("call", request, name, plain(args));
      waiting.set(request, { resolve, reject });
    });
  }

  function matcherOf(value, path) {
    if (value instanceof RegExp) {
      if (value.global || value.sticky) throw new TypeError(`${path} is a RegExp that keeps state (g or y)`);
      return { regex: [value.source, value.flags] };
    }
    if (Array.isArray(value)) return value.map((item) => matcherOf(item, path));
    if (value === null || ["string", "number", "boolean"].includes(typeof value)) return value;
    if (typeof value !== "object") throw new TypeError(`${path} cannot be ${typeof value}`);
    return { fields: Object.entries(value).map(([key, item]) => [key, matcherOf(item, `${path}.${key}`)]) };
  }

  function on(pattern, ...rest) {
    const handler = rest.pop();
    if (typeof pattern !== "string" || typeof handler !== "function") {
      throw new TypeError("on() takes an event's name, perhaps a matcher, and a function");
    }
    const matcher = rest[0] === undefined ? null : matcherOf(rest[0], `the matcher of on("${pattern}")`);
    if (rest[0] !== undefined && !matcher?.fields) {
      throw new TypeError(`the matcher of on("${pattern}") must be a plain object`);
    }
    const hook = hooks++;
    handlers.set(`hook ${hook}`, handler);
    post("on", pattern, matcher);
    if (pattern === "engine.create") create = handler;
    return Object.freeze({
      catch(rescue) {
        if (typeof rescue !== "function") throw new TypeError(".catch() takes a function");
        handlers.set(`catch ${hook}`, rescue);
        post("catch", hook);
      },
    });
  }

  // A method that a mod adds to `$` is offered to the other mods as a hook on that method's event.
  async function offerNouns() {
    // `$` makes a noun when it is first read, and a hook that spreads it must find them all.
    for (const noun of setup.nouns) $.engine[noun];
    const nouns = await create($.engine, Object.freeze({ plugins: [] }), async () => $.engine);
    post("withholds", setup.nouns.filter((noun) => !Object.hasOwn(nouns, noun)));
    for (const [noun, methods] of Object.entries(nouns)) {
      if (methods === $.engine[noun]) continue;
      if (CORE_NOUNS.includes(noun)) throw new TypeError(`its engine.create hook replaces $.${noun}`);
      if (typeof methods !== "object") throw new TypeError(`its engine.create hook adds $.${noun}, which is no object`);
      for (const verb of Object.keys(methods)) {
        on(
          `${noun}.${verb}`,
          {},
          async (_, e, { signal }) => ({ value: await methods[verb](e, { signal }) }),
        );
      }
    }
  }

  function selects(pattern, event) {
    if (pattern.startsWith("!")) return !selects(pattern.slice(1), event);
    return pattern.endsWith("*") ? event.startsWith(pattern.slice(0, -1)) : pattern === event;
  }

  function nextFor(id, frame, received, { event, origin, error, called, budget }, streams) {
    const pass = (e, tier) =>
      new Promise((resolve, reject) => {
        if (typeof e !== "object" || e === null) throw hooksError("next() takes the event's argument");
        const passed = plain({ e: e === received ? undefined : e, tier });
        post("next", ++requests, id, passed);
        waiting.set(requests, { resolve, reject, frame });
      });
    const go = streams ? (e, tier) => $.stream(pass(e, tier).then(({ value }) => value)) : pass;
    const next = (e) => go(e);
    next.to = (e, tier) => go(e, tier ?? "");
    next.is = (pattern) => selects(pattern, event);
    next.event = event;
    next.origin = origin;
    if (error) Object.assign(next, { error: Object.freeze({ ...error, budget }), called });
    return Object.freeze(Object.defineProperties(next, {
      trace: { get: () => frame.trace },
      signal: { get: () => (frame.controller ??= new Controller()).signal },
      budget: { get: () => ({ ms: budget, remainingMs: Math.max(0, budget - frame.own - clock.spent) }) },
    }));
  }

  async function drained(generator) {
    for (const chunks = [];;) {
      const { done, value } = await generator.next();
      if (done) return { value: { ...(value?.value ?? value), chunks } };
      chunks.push(value);
    }
  }

  async function run(id, name, e, about) {
    const handler = handlers.get(name);
    const streams = handler[Symbol.toStringTag] === "AsyncGeneratorFunction";
    const frame = { id, trace: frozen([]), own: 0 };
    frames.set(id, frame);
    try {
      const result = handler($.engine, frozen(e), nextFor(id, frame, e, frozen(about), streams));
      const answer = await (streams ? drained(result) : result);
      const { value, text, given } = frame.heard ?? {};
      if (text && answer === given && JSON.stringify(plain(value)) === text) post("handed-on", id, null);
      else post("done", id, plain(answer));
    } catch (error) {
      post("fail", id, describe(error));
    }
    frames.delete(id);
  }

  // Whether a call succeeded is no part of what the tool gave.
  function track(result, frame) {
    return new Proxy(result, {
      get(target, key) {
        if (!["then", "isError", "deny"].includes(key)) post("read", frame.id);
        return target[key];
      },
    });
  }

  function settle(outcome, request, { value, trace, own, tracked }) {
    const { frame, resolve, reject } = waiting.get(request);
    waiting.delete(request);
    if (trace) frame.trace = frozen(trace);
    if (own && frames.has(own[0])) frames.get(own[0]).own = own[1];
    if (outcome === "reject") return reject(hooksError(value));
    if (frame) {
      // A mod may change the result in place, so its text is kept too.
      frame.heard = { value, text: JSON.stringify(value), given: tracked ? track(value, frame) : value };
      value = frame.heard.given;
    }
    resolve(value);
  }

  return {
    begin(text) {
      setup = JSON.parse(text);
      clock.now = setup.now;
      Controller = installGlobals({ native, call, clock, seed: setup.seed }).AbortController;
      $ = makeEngine({ call, plugin: setup.plugin, Error });
      lockDown();
    },
    async start(mod) {
      try {
        if (typeof mod.register !== "function") throw new TypeError("no function named register is exported");
        await mod.register(on, frozen(setup.options));
        if (create) await offerNouns();
        post("done", 0, null);
      } catch (error) {
        post("fail", 0, describe(error));
      }
    },
    refuse: (error) => post("fail", 0, describe(error)),
    receive(text) {
      const [now, kind, id, ...rest] = JSON.parse(text);
      clock.now = Math.max(clock.now, now);
      if (kind === "run") run(id, ...rest);
      else if (kind !== "abort") settle(kind, id, rest[0]);
      else frames.get(id)?.controller?.abort();
    },
    drain() {
      const spent = Math.floor(clock.spent);
      if (spent) post("spent", spent);
      clock.now += spent;
      clock.spent = 0;
      const line = `[${outbox.join()}]`;
      outbox = [];
      return line;
    },
  };
}
