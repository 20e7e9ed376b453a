"""``python -m uvos.pipeline.relay`` takes the arguments of ``job``, and has the run's ``forks`` server do it.

Where there is no such server (on a cluster, in conda, by hand), it becomes that job itself.
"""

import marshal
import os
import socket
import sys

ADDRESS = "UVOS_FORKS"
"""The environment variable that names the server's socket."""


def main(arguments: list[str]) -> int:
    if ADDRESS not in os.environ:
        os.execv(sys.executable, [sys.executable, "-P", "-m", "uvos.pipeline.job", *arguments])
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        try:
            server.connect(f"\0{os.environ[ADDRESS]}")
            server.send(marshal.dumps(arguments))
            (status,) = server.recv(1)
        except ConnectionError, ValueError:
            sys.exit(f"uvos: the job for {arguments[1]} was killed, perhaps for want of memory")
        except KeyboardInterrupt:  # Snakemake says so, once for all jobs.
            return 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
