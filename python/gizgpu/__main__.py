"""The gizgpu command, which the wheel holds as a program beside this file."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("gizgpu"), ["gizgpu", *sys.argv[1:]])


if __name__ == "__main__":
    main()
