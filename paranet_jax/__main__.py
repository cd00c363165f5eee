import sys

from paranet_jax.cli.main import command

sys.exit(command())
