"""Run a command, and print its exit status, seconds and peak bytes: `stopwatch.py LIMIT COMMAND...`.

A process of its own, since Linux counts a parent's peak memory as its child's too. Needs POSIX.
"""

import os
import signal
import sys
import time

if __name__ == "__main__":
    limit, *command = sys.argv[1:]
    silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    start = time.perf_counter()
    child = os.posix_spawn(command[0], command, os.environ, file_actions=silence)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(limit))
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    unit = 1 if sys.platform == "darwin" else 1024
    print(os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss * unit)
