"""The `onlinetrace` command: one module for each subcommand."""
