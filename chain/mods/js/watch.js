// Notes what a mod compares, and which marked expressions it evaluates. It is run in a realm before
// anything else, and only for the copy of a mod that a search learns from. Its value gives the notes.
//
// A note is a mark's number, or [kind, site, subject, wanted, result]. Built-ins have no site.

(() => {
  "use strict";
  const MAX_NOTES = 2000, LONGEST = 2000;
  const { apply } = Reflect, { parse, stringify } = JSON;
  let notes = new Set(), marks = new Set();

  const isText = (value) => typeof value === "string" && value.length <= LONGEST;
  const isScalar = (value) => value == null || isText(value) || ["number", "boolean"].some((t) => typeof value === t);

  function note(...fields) {
    if (notes.size < MAX_NOTES) notes.add(stringify(fields));
  }

  function among(site, subject, items, result) {
    if (subject !== undefined && !isText(subject)) return;
    const texts = [];
    let seen = 0;
    for (const item of items) {
      if (isText(item)) texts.push(item);
      if (++seen === MAX_NOTES) break;
    }
    // The realm keeps a mod's handlers in a map.
    if (texts.length && texts[0] !== "hook 0") note("among", site, subject, texts, result);
  }

  function spy(holder, name, look) {
    const original = holder[name];
    holder[name] = {
      [name](...args) {
        const result = apply(original, this, args);
        look(this, args, result);
        return result;
      },
    }[name];
  }

  // `test`, `match`, `replace` and the rest all go through `exec`. Only a search's first step is noted.
  const exec = RegExp.prototype.exec;
  RegExp.prototype.exec = function (text) {
    const isFirst = !this.lastIndex, found = apply(exec, this, [text]);
    if (isFirst && isText(text)) note("regex", this.flags, text, this.source, found !== null);
    return found;
  };
  const searches = {
    includes: ["includes", (result) => result],
    startsWith: ["startsWith", (result) => result],
    endsWith: ["endsWith", (result) => result],
    indexOf: ["includes", (result) => result >= 0],
    lastIndexOf: ["includes", (result) => result >= 0],
    split: ["includes", (result) => result.length > 1],
    replace: ["includes", (result, text) => result !== text],
    replaceAll: ["includes", (result, text) => result !== text],
  };
  for (const [name, [kind, holds]] of Object.entries(searches)) {
    spy(String.prototype, name, (text, [part], result) => {
      if (isText(text) && isText(part) && part) note(kind, "", text, part, holds(result, text));
    });
  }
  const listed = (list) => Array.isArray(list) ? list : [];
  spy(Array.prototype, "includes", (list, [item], result) => among("", item, listed(list), result));
  spy(Array.prototype, "indexOf", (list, [item], at) => among("", item, listed(list), at >= 0));
  spy(Set.prototype, "has", (set, [item], result) => among("", item, set.keys(), result));
  spy(Map.prototype, "has", (map, [key], result) => among("", key, map.keys(), result));
  spy(Map.prototype, "get", (map, [key], value) => among("", key, map.keys(), value !== undefined));
  spy(Object, "hasOwn", (_, [table, key], result) => among("", key, Object.keys(table), result));

  // A parsed reply says which of its fields the mod looked for and did not find.
  const proxies = new WeakMap();
  function reporting(value, text, path) {
    if (typeof value !== "object" || value === null) return value;
    if (!proxies.has(value)) {
      const get = (target, key) => {
        const field = target[key], name = key === Symbol.iterator ? "length" : key;
        if (typeof name !== "string" || name === "then" || name === "toJSON") return field;
        if (!(key in target)) note("field", "", text, [...path, name], false);
        const isOwn = Object.getOwnPropertyDescriptor(target, key)?.writable;
        return isOwn ? reporting(field, text, [...path, name]) : field;
      };
      const proxy = new Proxy(value, { get });
      proxies.set(value, proxy).set(proxy, proxy);
    }
    return proxies.get(value);
  }

  const operators = {
    "===": (a, b) => a === b,
    "!==": (a, b) => a !== b,
    "==": (a, b) => a == b,
    "!=": (a, b) => a != b,
    "<": (a, b) => a < b,
    "<=": (a, b) => a <= b,
    ">": (a, b) => a > b,
    ">=": (a, b) => a >= b,
    "in": (a, b) => a in b,
  };

  // What the instrumented source calls.
  const calls = {
    mark: (number, truth, value) => ((truth === null || truth === !!value) && marks.add(number), value),
    compare(site, operator, left, right) {
      const result = operators[operator](left, right);
      if (operator === "in") among(site, left, Object.keys(right), result);
      else if (isScalar(left) && isScalar(right)) note("compare", site, left, right, result);
      return result;
    },
    choose(site, cases, value) {
      for (const wanted of isScalar(value) ? cases : []) note("compare", site, value, wanted, value === wanted);
      return value;
    },
    key(site, table, key) {
      if (typeof table === "object" && table !== null && !Array.isArray(table) && isText(key)) {
        among(site, key, Object.keys(table), key in table);
      }
      return key;
    },
    parse(text, ...rest) {
      if (!isText(text)) return parse(text, ...rest);
      note("parse", "", text, "", false);
      return reporting(parse(text, ...rest), text, []);
    },
  };
  Object.defineProperty(globalThis, "__watch", { value: Object.freeze(calls) });

  return () => {
    const all = [...marks, ...notes].join();
    notes = new Set();
    marks = new Set();
    return all;
  };
})();
