import { type On } from 'claude-code'

const FILE_TOOLS = ['Read', 'Edit', 'Write'] as const

export const guardSecrets = (hook: On) => {
  hook('tool.check', { tool: FILE_TOOLS, input: { file_path: /\.pem$/i } }, () => ({
    decision: 'deny',
    reason: 'Keys stay closed.',
  }))
}
