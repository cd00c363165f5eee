"""python train.py --config configs/smoke.py --workdir runs/smoke"""

import sys

from paranet_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
