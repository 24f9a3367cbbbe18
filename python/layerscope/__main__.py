"""The `layerscope` command of the wheel, which becomes the program."""

import os
import sys

from layerscope.program import environment, program_path


def main() -> None:
    program = program_path()
    os.execve(program, [program, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
