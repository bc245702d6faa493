// The values that a mod can import from "claude-code": helpers over `$.state`. Runs inside the realm.

export function claudeCode() {
  const MAX_TRIES = 100;
  const isAtom = (source) => "ref" in source;

  function valueOf(source, held) {
    if (!isAtom(source)) return held;
    if (source.shape === undefined) return held === undefined ? source.initial : held;
    return held?.shape === source.shape ? held.value : source.initial;
  }

  async function read($, source) {
    if ("compute" in source) {
      return source.compute(...await Promise.all(source.sources.map((one) => read($, one))));
    }
    return valueOf(source, (await $.state.get(source.ref ?? source)).value);
  }

  async function update($, target, change) {
    const ref = target.ref ?? target;
    for (let left = MAX_TRIES; left > 0; left--) {
      const held = await $.state.get(ref);
      const value = change(valueOf(target, held.value));
      const stored = target.shape === undefined ? value : { shape: target.shape, value };
      if ((await $.state.set(ref, stored, { ifVersion: held.version })).isSet) return value;
    }
    throw new Error("update: the value changed between every read and write");
  }

  return {
    read,
    update,
    atom: (ref, initial, options) => Object.freeze({ ref, initial, ...options }),
    derive: (sources, compute) => Object.freeze({ sources, compute }),
    memberOf: (family, { requestId: id }) =>
      isAtom(family) ? { ...family, ref: { ...family.ref, id } } : { ...family, id },
  };
}
