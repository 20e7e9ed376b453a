"""``python -m snakemake``, forked from a process that has imported it: that is most of a dry run's time.

That process never imports uvos, so each run loads its own checkout's code.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from functools import cache
from importlib import import_module
from pathlib import Path

COMMAND = [sys.executable, "-m", "snakemake"]
_PRELOADED = ("snakemake.cli", "snakemake.report.html_reporter", "smart_open")


def run(command, folder):
    """Returns the exit status and all that the console shows."""
    server = _server()
    with tempfile.NamedTemporaryFile("r") as console:
        request = command[len(COMMAND) :], folder, dict(os.environ), console.name
        print(json.dumps(request, default=os.fspath), file=server.stdin, flush=True)
        return int(server.stdout.readline()), console.read()


@cache
def _server():
    """It ends when its input closes, so with this process."""
    command = [sys.executable, "-P", __file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _serve():
    for module in _PRELOADED:
        import_module(module)
    for line in sys.stdin:
        if not (child := os.fork()):
            _become_snakemake(*json.loads(line))
            sys.exit()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _become_snakemake(arguments, folder, environment, console):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with Path(os.devnull).open() as nothing, Path(console).open("a") as shown:
        for stream, file in ((sys.stdin, nothing), (sys.stdout, shown), (sys.stderr, shown)):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv[1:] = arguments
    sys.path.insert(0, folder)
    runpy.run_module("snakemake", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _serve()
