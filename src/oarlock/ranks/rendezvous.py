"""What MPI asks of a launcher while it starts: a table of strings and a barrier, by PMI-1.

`mpiexec` would serve that too, but it cannot adopt the processes of `multiprocessing`, does not
say which rank died, and listens on the network. No message of the program passes through here.
"""

import contextlib
import os
import socket
import threading

from oarlock.ranks.environment import SUPERVISED, Seat, share_of_cores, variables_for

_ON_ONE_MACHINE = {
    "MPIR_CVAR_PMI_VERSION": "1",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "shm",
    # UCX would take over the signals of a crash, and SIGHUP.
    "UCX_HANDLE_ERRORS": "none",
    "UCX_DEBUG_SIGNO": "0",
}


class Rendezvous:
    """Answers each of `size` ranks over a private socket, from a thread."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._name = f"oarlock_{os.urandom(8).hex()}"  # MPI names shared memory after it
        self._table = {"PMI_process_mapping": f"(vector,(0,1,{size}))"}
        self._lock = threading.Lock()
        self._waiting: dict[int, socket.socket] = {}

    def variables(self, rank: int) -> dict[str, str]:
        """All that a rank's environment needs but `PMI_FD`, the number of its socket."""
        seat = Seat(rank, self._size, rank, self._size)
        own = {"PMI_RANK": str(rank), "PMI_SIZE": str(self._size), SUPERVISED: "1"}
        # Nothing listens at these. Scripts count them, and tell machines apart by them.
        endpoints = [f"127.0.0.1:{6170 + each}" for each in range(self._size)]
        own["PADDLE_TRAINER_ENDPOINTS"] = ",".join(endpoints)
        own["PADDLE_CURRENT_ENDPOINT"] = endpoints[rank]
        return own | _ON_ONE_MACHINE | variables_for(seat) | share_of_cores(seat)

    def connect(self, rank: int) -> socket.socket:
        """A rank's end of its socket. Close it here once the rank has it."""
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._serve, args=(rank, ours), daemon=True).start()
        return theirs

    def awaits(self, rank: int) -> bool:
        """Whether others wait for `rank` to start MPI."""
        with self._lock:
            return bool(self._waiting) and rank not in self._waiting

    def _serve(self, rank: int, connection: socket.socket) -> None:
        with contextlib.suppress(OSError), connection, connection.makefile() as lines:
            for line in lines:
                fields = dict(word.partition("=")[::2] for word in line.split())
                answer = f"cmd={self._answer(fields)}\n".encode()
                # After `init`, MPI would spin until the last rank comes. Here it sleeps.
                if fields["cmd"] in ("init", "barrier_in"):
                    self._answer_together(rank, connection, answer)
                else:
                    connection.sendall(answer)

    def _answer_together(self, rank: int, connection: socket.socket, answer: bytes) -> None:
        with self._lock:
            self._waiting[rank] = connection
            if len(self._waiting) == self._size:
                released, self._waiting = self._waiting, {}
                for each in released.values():
                    each.sendall(answer)

    def _answer(self, fields: dict[str, str]) -> str:
        match fields:
            case {"cmd": "init"}:
                return "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
            case {"cmd": "barrier_in"}:
                return "barrier_out"
            case {"cmd": "get_maxes"}:
                return "maxes kvsname_max=256 keylen_max=64 vallen_max=1024 rc=0"
            case {"cmd": "get_appnum"}:
                return "appnum appnum=0 rc=0"
            case {"cmd": "get_universe_size"}:
                return f"universe_size size={self._size} rc=0"
            case {"cmd": "get_my_kvsname"}:
                return f"my_kvsname kvsname={self._name} rc=0"
            case {"cmd": "put", "key": key, "value": value}:
                self._table[key] = value
                return "put_result rc=0"
            case {"cmd": "get", "key": key} if key in self._table:
                return f"get_result rc=0 value={self._table[key]}"
            case {"cmd": "get"}:
                return "get_result rc=1 msg=unknown_key"
            case {"cmd": "finalize"}:
                return "finalize_ack rc=0"
        raise ConnectionAbortedError  # as for `abort`, after which the rank ends by itself
