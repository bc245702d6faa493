// Stands in for "claude-code/testing". It notes what each test raises, as steps, and what the test
// answers for the outside world, as stubs. Expectations always hold.

const tests = [];
const OUTSIDE = /^(process\.run|fs\.(read|exists|list|stat)|http\.fetch|model\.(complete|classify)|mcp\.call)$/;
let found;

// Whatever a test does with a result, it goes on.
const anything = new Proxy(function () {}, {
  get(_, key) {
    if (key === "then") return undefined;
    if (key === Symbol.toPrimitive || key === "toJSON") return () => "";
    return key === Symbol.iterator || key === Symbol.asyncIterator ? function* () {} : anything;
  },
  apply: () => anything,
  construct: () => anything,
});

const orAnything = (known) => new Proxy(known, { get: (_, key) => known[key] ?? anything[key] });

export const expect = anything;
export const tier = () => {};
export const describe = (_name, body) => void body();
export const test = (_name, ...rest) => void tests.push(rest.at(-1));

export const mock = orAnything({
  clock(_on, { now = 0 } = {}) {
    const advance = async (ms) => {
      now += ms;
      found.steps.push({ wait_ms: ms });
    };
    return orAnything({ now: () => now, advance, set: (ms) => advance(ms - now) });
  },
  env: (_on, variables) => given("env.get", "name", variables),
  store: (_on, entries) => given("store.get", "key", entries),
});

function given(call, field, values = {}) {
  for (const [key, value] of Object.entries(values)) found.stubs.push({ call, when: { [field]: key }, value });
}

async function record(body) {
  const hooks = [];
  const on = (event, ...rest) => {
    hooks.push({ event, matcher: rest.length > 1 ? rest[0] : {}, hook: rest.at(-1) });
    return anything;
  };
  const answer = async (hook, e) => {
    try {
      return await hook(anything, e, anything);
    } catch {
      return undefined;
    }
  };
  const beneath = (name, e) => {
    const fitting = hooks.find(({ event, matcher }) => event === name && (matcher.tool ?? e.tool) === e.tool);
    return fitting && answer(fitting.hook, e);
  };
  const step = (made) => async (e) => {
    found.steps.push(await made(e));
    return anything;
  };
  const call = step(async (e) => {
    const { tool, tool_use_id: _, agentId, ...input } = e;
    const result = await beneath("tool.call", e);
    const text = [result?.text, result?.result?.stdout, result?.result].find((it) => it && typeof it === "string");
    const ending = result?.isError === true ? { fails: text ?? "it failed" } : { returns: text };
    return { tool, input, subagent: agentId, ...ending };
  });
  const check = step(({ tool, input, agentId }) => ({ tool, input, subagent: agentId }));
  const $ = orAnything({
    tool: orAnything({ call, run: call, check, judge: check }),
    command: orAnything({ run: step(({ command, args }) => ({ prompt: `/${command} ${args ?? ""}`.trim() })) }),
    prompt: orAnything({ submit: step(({ text }) => ({ prompt: text })) }),
    classic: orAnything({
      UserPromptSubmit: step(({ prompt }) => ({ prompt })),
      PermissionRequest: step(({ tool_name, tool_input }) => ({ tool: tool_name, input: tool_input })),
    }),
  });
  const ended = (async () => body($, on))().catch(() => {});
  await Promise.race([ended, new Promise((resolve) => setTimeout(resolve, 30_000))]);
  for (const { event, hook } of hooks.filter(({ event }) => OUTSIDE.test(event))) {
    const value = (await answer(hook, anything))?.value;
    if (value !== undefined && value !== anything) found.stubs.push({ call: event, value });
  }
}

export function register(on) {
  on("prompt.submit", async (_, { text }) => {
    found = tests[text] ? { steps: [], stubs: [] } : null;
    if (found) await record(tests[text]);
    return { drop: JSON.stringify(found) };
  });
}
