export const TABLE = [
  { pattern: /terraform\s+destroy/, decision: 'deny', why: 'It deletes infrastructure.' },
  { pattern: /terraform\s+apply/, decision: 'ask', why: 'It changes infrastructure.' },
] as const
