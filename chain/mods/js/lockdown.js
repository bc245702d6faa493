// Leaves a realm with the built-ins that Claude Code gives a mod, frozen as they are there.
// Runs inside the realm.

export function lockDown() {
  const absent = "Atomics FinalizationRegistry SharedArrayBuffer WeakRef WebAssembly queueMicrotask";
  for (const name of absent.split(" ")) delete globalThis[name];

  // Deno would hand call sites from its own realm to the `prepareStackTrace` of a replaced `Error`.
  Object.defineProperty(globalThis, "Error", { writable: false, configurable: false });
  Error.stackTraceLimit = 0;

  // A frozen prototype would make `this.name = "..."` throw on every object that inherits from it.
  const keepAssignable = (prototype, names) => {
    for (const name of names) {
      const value = prototype[name];
      Object.defineProperty(prototype, name, {
        get: () => value,
        set(own) {
          Object.defineProperty(this, name, { value: own, writable: true, enumerable: true, configurable: true });
        },
      });
    }
  };
  const errors = [Error, RangeError, SyntaxError, TypeError];
  keepAssignable(Object.prototype, ["constructor", "hasOwnProperty", "toLocaleString", "toString", "valueOf"]);
  keepAssignable(Function.prototype, ["toString"]);
  keepAssignable(Error.prototype, ["constructor", "toString"]);
  for (const error of errors) keepAssignable(error.prototype, ["name", "message"]);

  const classes = [Array, Boolean, Date, Function, Map, Number, Object, Promise, RegExp, Set, String, ...errors];
  for (const made of classes) Object.freeze(Object.freeze(made).prototype);
  for (const holder of [JSON, Math, Reflect, Object.getPrototypeOf([].values())]) Object.freeze(holder);
}
