# One person and one assistant. Try it with: agentshelf check --config config/personal.yaml

# Shown at the start of every conversation, in this order. A glob needs quotes.
context: [MEMORY.md, 'projects/*/STATUS.md']

# Real folders, which you go on editing yourself.
workspace:
  shared:
    notes: {folder: ~/Notes, description: My notes vault}
    docs: {folder: ~/code/docs, mode: read}

policy:
  # The assistant can add to its journal, and cannot rewrite it.
  append_only: [journal]
