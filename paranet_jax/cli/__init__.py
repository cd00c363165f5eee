"""The `paranet` command and the config launcher."""
