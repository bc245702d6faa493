"""OpenAI's Codex: a managed hook, what answers it, and its tools."""
