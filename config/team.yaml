# Several agents that share a store. Start each one's server with --agent NAME.

store: ~/agents/shelf.db
timezone: Europe/Lisbon
limits: {file_bytes: 4 MiB, tree_bytes: 1 GiB}

# Settings at this level hold for every agent.
context: [MEMORY.md, shared/team/README.md]
workspace:
  shared:
    team: {tree: acme, description: Plans and decisions}
    runbooks: {tree: acme/runbooks, mode: read, description: How we run things}
policy:
  append_only: [shared/team/decisions.md]

# Only these agents exist.
agents:
  # Takes the settings above as they are.
  planner:

  # Reads all but one folder, and changes only its notes and the team's inbox.
  triage:
    policy:
      allow: [write_file(notes), delete_file(notes), write_file(shared/team/inbox)]
      deny: [read_file(shared/team/hr)]

  # The only one that may write runbooks. Its client has a read_file of its own, so these tools get a prefix.
  operator:
    workspace:
      shared:
        runbooks: acme/runbooks
    tool_prefix: shelf_
    context: {files: [MEMORY.md, shared/runbooks/README.md], max_bytes: 8 KiB}
