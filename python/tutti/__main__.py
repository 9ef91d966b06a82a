"""The `tutti` command: becomes the program that lies in this package."""

import os
import signal
import sys
from pathlib import Path

from tutti import _core


def main() -> None:
    # Python ignores these, and a program under `tutti run` would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(_core.__file__).parent / "bin" / "tutti"
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
