// Pure functions that a realm borrows from Deno. JSON text goes in and JSON text comes out.

const URL_PARTS = "hash host hostname href origin password pathname port protocol search username".split(" ");

const partsOf = (url) => Object.fromEntries(URL_PARTS.map((part) => [part, url[part]]));

const functions = {
  __proto__: null,
  atob: (text) => atob(text),
  btoa: (text) => btoa(text),
  encode: (text) => [...new TextEncoder().encode(text)],
  decode: (bytes, label, fatal) => new TextDecoder(label, { fatal }).decode(new Uint8Array(bytes)),
  digest: (algorithm, bytes) => [
    ...process.getBuiltinModule("node:crypto").createHash(algorithm).update(new Uint8Array(bytes)).digest(),
  ],
  parseUrl: (text, base) => partsOf(new URL(text, base ?? undefined)),
  editUrl: (href, part, value) => partsOf(Object.assign(new URL(href), { [part]: value })),
  query(init, method, args) {
    const params = new URLSearchParams(init);
    const result = method === "entries" ? [...params] : params[method](...args);
    return { result, text: String(params) };
  },
};

export function native(text) {
  try {
    const [name, ...args] = JSON.parse(text);
    return JSON.stringify({ value: functions[name](...args) });
  } catch (error) {
    return JSON.stringify({ error: error.message });
  }
}
