// A value as JSON data. Claude Code clones what a mod hands over: it takes own fields, ignores `toJSON`,
// and fails on a function. Runs inside the realm.

export function plain(root) {
  const MAX_DEPTH = 200;
  const above = [];
  const copy = (value) => {
    if (typeof value === "function" || typeof value === "symbol") {
      throw new TypeError(`a ${typeof value} cannot be passed out of a mod`);
    }
    if (typeof value === "bigint") return Number(value);
    if (typeof value !== "object" || value === null) return value;
    if (value instanceof String || value instanceof Number || value instanceof Boolean) {
      return value.valueOf();
    }
    if (value instanceof Date) return value.toJSON();
    if (above.includes(value)) return null;
    if (above.push(value) > MAX_DEPTH) throw new RangeError(`a value nests more than ${MAX_DEPTH} deep`);
    const copied = Array.isArray(value) ? [] : { __proto__: null };
    for (const key of Object.keys(value)) copied[key] = copy(value[key]);
    above.pop();
    return copied;
  };
  return copy(root);
}
