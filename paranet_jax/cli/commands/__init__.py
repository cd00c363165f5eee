"""One file for each command, with `add_arguments` and `run`. Its docstring is the command's help."""
