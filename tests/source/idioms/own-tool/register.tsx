const TOOL = 'mcp__own-tool__note'

export function register(on: any) {
  on('session.start', async ($: any, e: any, next: any) => {
    await $.tool.register({ name: 'note', description: 'Keeps a note.' })
    on('tool.call', { tool: TOOL }, async ($: any, e: any) => {
      await $.fs.write('notes.txt', e.text)
      return { result: 'Kept.' }
    })
    return next(e)
  })

  on('ui.render', { component: 'AbovePrompt' }, ($: any, e: any) => {
    const { Text } = $.ui.resolve(e)
    return <Text dimColor>Notes are on</Text>
  })
}
