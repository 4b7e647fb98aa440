from agentshelf.cli import main

main()
