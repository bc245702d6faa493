// Runs each mod in a realm of its own and passes lines between it and Python. It decides nothing.
//
//   ID JSON   hand a realm one message; the first, {entry, files, setup}, makes it and runs `register`
//   ID drop   forget the realm; no reply
//
// The reply is one line: a JSON list of what the realm has to say. A realm whose first message has a
// `watcher` script replies with [its notes, that list]. Only strings go in and out of a
// realm, so a mod never holds an object of ours. Each realm has its own microtask queue and this loop
// never yields, so a mod's code runs only during its own step.

import vm from "node:vm";
import { claudeCode } from "./claude-code.js";
import { lockDown } from "./lockdown.js";
import { native } from "./native.js";
import { realm } from "./realm.js";
import { installGlobals } from "./globals.js";
import { makeEngine } from "./engine.js";
import { plain } from "./plain.js";

// These functions are compiled again inside each realm, so they may use only their arguments.
const prelude = new vm.Script(
  `"use strict"; (native) => (${realm})(native, ${installGlobals}, ${makeEngine}, ${plain}, ${lockDown})`,
);
const API_MODULE = `export const { atom, derive, memberOf, read, update } = (${claudeCode})();`;
const MAIN_MODULE = `import * as mod from "entry"; import.meta.start(mod);`;
const runMicrotasks = new vm.Script("");
const realms = new Map();
const stripped = new Map();
let watchScript;

function withoutTypes(source) {
  if (!stripped.has(source)) {
    const { stripTypeScriptTypes } = process.getBuiltinModule("node:module");
    stripped.set(source, stripTypeScriptTypes(source, { mode: "transform" }));
  }
  return stripped.get(source);
}

// Deno holds the callback for as long as the module lives, so it must not close over any module.
function compile(context, source, identifier, meta) {
  const initializeImportMeta = (target) => Object.assign(target, meta);
  return new vm.SourceTextModule(source, { context, identifier, initializeImportMeta });
}

function link(context, { entry, files }, start) {
  const modules = new Map();
  const named = (name) => {
    if (modules.has(name)) return modules.get(name);
    const { source, typed, imports, meta } = files[name] ?? { source: API_MODULE };
    let module;
    try {
      module = compile(context, typed ? withoutTypes(source) : source, name, meta);
    } catch (error) {
      throw new SyntaxError(`${name} does not parse: ${error.message.split("\n")[0].replace(/^SyntaxError: /, "")}`);
    }
    modules.set(name, module);
    module.linkRequests(module.moduleRequests.map(({ specifier }) => {
      if (specifier === "claude-code") return named(specifier);
      if (Object.hasOwn(imports, specifier)) return named(imports[specifier]);
      throw new Error(`${name} imports "${specifier}", which is not a file of the mod`);
    }));
    return module;
  };
  const main = compile(context, MAIN_MODULE, "main", { start });
  main.linkRequests([named(entry)]);
  main.instantiate();
  return main;
}

function load(id, text) {
  const { setup, watcher, ...program } = JSON.parse(text);
  const context = vm.createContext(vm.constants.DONT_CONTEXTIFY, {
    microtaskMode: "afterEvaluate",
    codeGeneration: { strings: false, wasm: false },
  });
  const notes = watcher && (watchScript ??= new vm.Script(watcher)).runInContext(context);
  const { begin, start, receive, refuse, drain } = prelude.runInContext(context)(native);
  const entry = { context, receive, refuse, drain, notes, main: null };
  realms.set(id, entry);
  begin(JSON.stringify(setup));
  try {
    entry.main = link(context, program, start);
    entry.main.evaluate();
  } catch (error) {
    refuse(String(error));
  }
  return settle(entry);
}

function step(id, text) {
  const entry = realms.get(id);
  entry.receive(text);
  return settle(entry);
}

function settle(entry) {
  runMicrotasks.runInContext(entry.context);
  // With a top-level await, a module can still throw some steps after it was loaded.
  if (entry.main?.status === "errored") {
    entry.refuse(entry.main.error);
    entry.main = null;
  }
  const line = entry.drain();
  return entry.notes ? `[[${entry.notes()}],${line}]` : line;
}

const { stdin, stdout, exit } = Deno;
const encoder = new TextEncoder();

function reply(line) {
  const bytes = encoder.encode(`${line}\n`);
  for (let sent = 0; sent < bytes.length;) sent += stdout.writeSync(bytes.subarray(sent));
}

function* lines() {
  const buffer = new Uint8Array(1 << 16);
  const decoder = new TextDecoder();
  let rest = "";
  // Python sends ASCII, so a read never splits a character.
  for (let size; (size = stdin.readSync(buffer)) !== null;) {
    const whole = decoder.decode(buffer.subarray(0, size)).split("\n");
    whole[0] = rest + whole[0];
    rest = whole.pop();
    yield* whole;
  }
}

reply("[]");
for (const line of lines()) {
  const id = line.slice(0, line.indexOf(" "));
  const text = line.slice(id.length + 1);
  if (text === "drop") realms.delete(id);
  else reply(realms.has(id) ? step(id, text) : load(id, text));
}
exit();
