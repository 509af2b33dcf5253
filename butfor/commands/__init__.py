"""The commands. Each imports what does its work only when it runs, so that `--help` is quick."""
