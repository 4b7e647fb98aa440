# Settings for agentshelf. Each is optional: take the # off those that you want.
# `agentshelf check` reads this file and shows what it means.

# A SQLite file, a postgresql:// URL, or `memory`. By default shelf.db in your data folder.
# A relative path starts at this file.
# store: ~/agents/shelf.db

# What "today" means in the context block. By default the machine's zone.
# timezone: Europe/Lisbon

# limits: {file_bytes: 4 MiB, tree_bytes: 1 GiB}

# The files that an agent is shown at the start of each conversation.
# By default those that a gptme.toml in its workspace names, else MEMORY.md.
# context: [MEMORY.md, 'projects/*/STATUS.md']

# Trees that agents share, and real folders. Each appears under shared/<name>/.
# workspace:
#   shared:
#     team: acme
#     runbooks: {tree: acme/runbooks, mode: read, description: How we run things}
#     notes: {folder: ~/Notes, description: My notes vault}

# Everything is allowed until a rule says otherwise.
# policy:
#   deny: [read_file(shared/team/hr)]
#   append_only: [journal]

# Recall also goes by meaning once `agentshelf model download` has fetched this model. `none` turns that off.
# recall:
#   model: Xenova/all-MiniLM-L6-v2

# Without this section any agent name works. With it, only these do, and each can have settings of its own.
# agents:
#   default:
#   triage:
#     policy:
#       allow: [write_file(notes/*)]
