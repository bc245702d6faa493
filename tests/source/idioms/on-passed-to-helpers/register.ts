import type { Register } from 'claude-code'

import { countTurns, guardSecrets } from './features'

export const register: Register = on => {
  guardSecrets(on)
  countTurns(on)
}
