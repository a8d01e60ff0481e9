"""Runs a command as a container might: without io_uring, or with a limit on locked memory.

The functions give the words to put before the command, which run this file.
"""

import ctypes
import errno
import os
import resource
import struct
import sys

IO_URING_SETUP, IO_URING_ENTER = 425, 426  # The same on every architecture.

_PR_SET_SECCOMP, _PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 22, 24, 38
_CAP_IPC_LOCK = 14
_libc = ctypes.CDLL(None)


def without_system_call(number, error=errno.EPERM):
    return [sys.executable, "-I", __file__, "deny", f"{number},{error}"]


def with_locked_memory(size):
    return [sys.executable, "-I", __file__, "lock", str(size)]


def kernel_counts_rings_as_locked_memory():
    """Some releases of Linux do not."""
    ring = f"ctypes.CDLL(None).syscall({IO_URING_SETUP}, 8, ctypes.create_string_buffer(120))"
    command = [*with_locked_memory(0), sys.executable, "-c", f"import ctypes; exit({ring} < 0)"]
    return os.spawnv(os.P_WAIT, command[0], command) == 1


def _prctl(*arguments):
    padded = [*arguments, 0, 0, 0, 0][:5]
    return _libc.prctl(*map(ctypes.c_ulong, padded))


def _deny(number, error):
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    steps = [
        (load_number, 0, 0, 0),
        (jump_if_equal, 0, 1, number),
        (give, 0, 0, 0x50000 | error),
        (give, 0, 0, 0x7FFF0000),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    assert _prctl(_PR_SET_NO_NEW_PRIVS, 1) == 0
    assert _prctl(_PR_SET_SECCOMP, 2, ctypes.addressof(program)) == 0


def _lock(size):
    _prctl(_PR_CAPBSET_DROP, _CAP_IPC_LOCK)  # It exempts root. Other users lack it already.
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (size, size))


if __name__ == "__main__":
    {"deny": _deny, "lock": _lock}[sys.argv[1]](*map(int, sys.argv[2].split(",")))
    os.execv(sys.argv[3], sys.argv[3:])
