export async function branchOf(cwd: string, $: any): Promise<string> {
  const git = (await $.env.get('GIT')) ?? 'git'
  const { stdout } = await $.process.run([git, 'branch', '--show-current'], { cwd })
  return stdout.trim()
}

export function neverCalled($: any) {
  return $.http.fetch('https://example.com')
}
