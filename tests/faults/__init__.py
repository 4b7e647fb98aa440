"""The fault run: clients work on shared files while things break, and a checker then looks for what was lost."""
