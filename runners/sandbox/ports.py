"""Keep runs that share the machine's network from meeting on one port."""

import random
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from torchbisect.runners.common.progress import Progress

_BELOW_THE_KERNELS_OWN = range(15000, 29000)
_NAMES_A_PORT = re.compile(
    rb"(?i)master[-_]port|rdzv[-_]endpoint|main_process_port|tcp://|TCPStore"
    rb"|accelerate launch|deepspeed"
)
# A name for a socket with no file. It is known on exactly the network that the ports belong to.
_TURN = "\0torchbisect-fixed-port"


def launcher_variables() -> dict[str, str]:
    """Give torchrun a free port in the place of its default, which every job has."""
    while True:
        port = random.SystemRandom().choice(_BELOW_THE_KERNELS_OWN)
        with socket.socket() as trial, suppress(OSError):
            trial.bind(("", port))
            return {"PET_MASTER_PORT": str(port)}


def may_fix_a_port(texts: Iterable[bytes]) -> bool:
    return any(map(_NAMES_A_PORT.search, texts))


@contextmanager
def turn_with_fixed_ports(progress: Progress) -> Iterator[None]:
    """Wait until no other such run goes on, of any command or user."""
    with socket.socket(socket.AF_UNIX) as turn:
        with progress.if_slow("Waiting for another run that may use the same port."):
            while True:
                with suppress(OSError):
                    turn.bind(_TURN)
                    break
                progress.sleep(0.05)
        yield
