"""What an agent is told at the start of a conversation: its context files, journal, tasks and lessons."""
