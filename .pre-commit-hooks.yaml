- id: lastword-audit
  name: lastword audit
  description: Find managed Claude Code settings that do nothing or lose a deny.
  entry: lastword audit
  args: [--managed, .]
  language: python
  files: (^|/)managed-settings(\.json$|\.d/)
  pass_filenames: false
