// The globals that Claude Code adds for a mod. Time is virtual and chance is seeded, so that the same
// messages always bring a realm to the same state. Runs inside the realm.

export function installGlobals({ native, call, clock, seed }) {
  const { Date: RealDate, JSON, RangeError, TypeError } = globalThis;
  const origin = clock.now;

  function borrow(...request) {
    const text = JSON.stringify(request);
    let reply;
    try {
      reply = native(text);
    } catch {
      // What was thrown belongs to the host's realm, and must not reach the mod.
      throw new RangeError("Maximum call stack size exceeded");
    }
    const { value, error } = JSON.parse(reply);
    if (error !== undefined) throw new TypeError(error);
    return value;
  }

  // Reading the clock moves it, or a loop that waits for a later time would never end.
  const MS_PER_READING = 0.01;
  const now = () => clock.now + (clock.spent += MS_PER_READING);

  function Date(...parts) {
    if (!new.target) return String(new RealDate(now()));
    return Reflect.construct(RealDate, parts.length ? parts : [now()], new.target);
  }
  Object.assign(Date, { now: () => Math.floor(now()), parse: RealDate.parse, UTC: RealDate.UTC });
  Date.prototype = Object.defineProperty(RealDate.prototype, "constructor", { value: Date });

  let state = seed || 1;
  Math.random = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const randomBelow = (limit) => Math.floor(Math.random() * limit);

  const timers = new Set();
  let lastTimer = 0;
  const timer = (repeats) => (callback, ms = 0, ...args) => {
    const id = ++lastTimer;
    const wait = () =>
      call("timer", [Number(ms) || 0]).then(() => {
        if (!timers.has(id)) return;
        if (repeats) wait();
        else timers.delete(id);
        callback(...args);
      });
    timers.add(id);
    wait();
    return id;
  };
  const setTimeout = timer(false);
  const clearTimer = (id) => void timers.delete(id);

  const named = (name, message) => Object.assign(new Error(message), { name });
  let abort;

  class AbortSignal {
    #listeners = new Set();
    aborted = false;
    reason = undefined;
    static {
      abort = (signal, reason = named("AbortError", "The operation was aborted.")) => {
        if (signal.aborted) return signal;
        Object.assign(signal, { aborted: true, reason });
        for (const listener of [signal.onabort, ...signal.#listeners]) {
          Promise.try(() => listener?.({ type: "abort", target: signal }));
        }
        return signal;
      };
    }
    static abort(reason) {
      return abort(new AbortSignal(), reason);
    }
    static timeout(ms) {
      const signal = new AbortSignal();
      setTimeout(() => abort(signal, named("TimeoutError", "The operation timed out.")), ms);
      return signal;
    }
    static any(signals) {
      const signal = new AbortSignal();
      for (const one of signals) {
        if (one.aborted) return abort(signal, one.reason);
        one.addEventListener("abort", () => abort(signal, one.reason));
      }
      return signal;
    }
    throwIfAborted() {
      if (this.aborted) throw this.reason;
    }
    addEventListener(_type, listener) {
      this.#listeners.add(listener);
    }
    removeEventListener(_type, listener) {
      this.#listeners.delete(listener);
    }
  }

  class AbortController {
    signal = new AbortSignal();
    abort(reason) {
      abort(this.signal, reason);
    }
  }

  const bytesOf = (data) =>
    ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);

  class TextEncoder {
    encoding = "utf-8";
    encode(text = "") {
      return new Uint8Array(borrow("encode", String(text)));
    }
    encodeInto(text, target) {
      let [read, written] = [0, 0];
      for (const character of text) {
        const bytes = this.encode(character);
        if (written + bytes.length > target.length) break;
        target.set(bytes, written);
        read += character.length;
        written += bytes.length;
      }
      return { read, written };
    }
  }

  class TextDecoder {
    constructor(encoding = "utf-8", { fatal = false } = {}) {
      Object.assign(this, { encoding, fatal });
    }
    decode(data) {
      return borrow("decode", [...bytesOf(data)], this.encoding, this.fatal);
    }
  }

  let paramsOf;

  // Both classes only hold text. Deno's own do the work.
  class URLSearchParams {
    #owner;
    constructor(init = "") {
      const pairs = () => [...(init[Symbol.iterator] ? init : Object.entries(init))].map((pair) => [...pair].map(String));
      this.#owner = { search: borrow("query", Object(init) === init ? pairs() : String(init), "toString", []).text };
    }
    static {
      paramsOf = (url, params = new URLSearchParams()) => (params.#owner = url, params);
      const changing = ["append", "delete", "set", "sort"];
      for (const method of [...changing, "entries", "get", "getAll", "has", "toString"]) {
        const value = function (...args) {
          const { result, text } = borrow("query", this.#owner.search, method, args.map(String));
          if (changing.includes(method)) this.#owner.search = text;
          return method === "entries" ? result.values() : result;
        };
        Object.defineProperty(this.prototype, method, { value, writable: true });
      }
    }
    get size() {
      return [...this].length;
    }
    forEach(callback) {
      for (const [key, value] of this) callback(value, key, this);
    }
    keys() {
      return this.entries().map(([key]) => key);
    }
    values() {
      return this.entries().map(([, value]) => value);
    }
    [Symbol.iterator]() {
      return this.entries();
    }
  }

  class URL {
    #params;
    #parts;
    constructor(text, base) {
      this.#parts = borrow("parseUrl", String(text), base && String(base));
    }
    static {
      const parts = "hash host hostname href origin password pathname port protocol search username";
      for (const part of parts.split(" ")) {
        Object.defineProperty(this.prototype, part, {
          get() {
            return this.#parts[part];
          },
          set(value) {
            this.#parts = borrow("editUrl", this.href, part, String(value));
          },
        });
      }
    }
    static parse(text, base) {
      try {
        return new URL(text, base);
      } catch {
        return null;
      }
    }
    static canParse(text, base) {
      return URL.parse(text, base) !== null;
    }
    get searchParams() {
      return this.#params ??= paramsOf(this);
    }
    toString() {
      return this.href;
    }
    toJSON() {
      return this.href;
    }
  }

  function structuredClone(value, seen = new Map()) {
    if (typeof value === "function" || typeof value === "symbol") {
      throw named("DataCloneError", "cannot be cloned");
    }
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    const clone = (item) => structuredClone(item, seen);
    if (value instanceof Date || value instanceof RegExp) return new value.constructor(value);
    if (value instanceof Map || value instanceof Set) return new value.constructor([...value].map(clone));
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) return value.slice();
    const copy = Array.isArray(value) ? [] : {};
    seen.set(value, copy);
    for (const key of Object.keys(value)) copy[key] = clone(value[key]);
    return copy;
  }

  const crypto = {
    subtle: {
      digest: async (algorithm, data) =>
        new Uint8Array(borrow("digest", (algorithm.name ?? algorithm).replace("-", ""), [...bytesOf(data)]))
          .buffer,
    },
    getRandomValues(array) {
      const bytes = bytesOf(array);
      bytes.set(bytes.map(() => randomBelow(256)));
      return array;
    },
    randomUUID: () =>
      "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => randomBelow(16).toString(16)),
  };

  const ignore = () => {};
  return Object.assign(globalThis, {
    AbortController,
    AbortSignal,
    Date,
    TextDecoder,
    TextEncoder,
    URL,
    URLSearchParams,
    crypto,
    setTimeout,
    setInterval: timer(true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    structuredClone: (value) => structuredClone(value),
    atob: (text) => borrow("atob", String(text)),
    btoa: (text) => borrow("btoa", String(text)),
    performance: { now: () => now() - origin },
    console: { debug: ignore, error: ignore, info: ignore, log: ignore, warn: ignore },
    Fragment: ({ children }) => ({ type: "Box", props: { flexDirection: "column" }, children }),
    h(type, props, ...nested) {
      const children = nested.flat(Infinity);
      return typeof type === "function" ? type({ ...props, children }) : { type, props, children };
    },
  });
}
