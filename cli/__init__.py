"""The `dtamer` command: one thin module per subcommand."""
