"""The `sidelong` command, one file per subcommand."""
