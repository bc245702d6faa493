"""The Cedar schema and the policy packs that ship with lastword."""
