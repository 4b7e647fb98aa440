"""Other frameworks' file tools, on a workspace. Each module needs the extra of its name."""
