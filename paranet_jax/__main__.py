import sys

from paranet_jax.cli.main import main

sys.exit(main())
