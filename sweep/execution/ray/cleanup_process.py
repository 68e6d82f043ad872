"""A small process that waits for its driver to finish or die, then clears away the driver's Ray.

After `kill -9` of a driver, Ray's processes could linger, and its folder would stay for ever.
"""

import contextlib
import shutil
import signal
import sys

MARK = "QPF_RAY_FOLDER"
"""Only the processes of one private Ray have this variable set to its folder."""


def main(folder: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdin.buffer.read(1)

    import psutil

    def marked(process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return process.environ().get(MARK) == folder
        return False

    while left := list(filter(marked, psutil.process_iter())):
        for process in left:
            with contextlib.suppress(psutil.Error):
                process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
