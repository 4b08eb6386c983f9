"""What the tests' Python workloads are written with: `cu.Init(0)` calls cuInit."""

import ctypes
import os
import struct
import sys
import threading
import time

MIB = 1 << 20
_kept = []


def word(value):
    """Bytes are passed by address."""
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        value = ctypes.create_string_buffer(value)
        _kept.append(value)
        del _kept[:-100]
    return ctypes.c_uint64(value) if isinstance(value, int) else value


class Driver:
    def __init__(self, path="libcuda.so.1"):
        self.path, self.library = path, None

    def load(self):
        self.library = self.library or ctypes.CDLL(self.path)
        return self.library

    def __getattr__(self, name):
        function = getattr(self.load(), name if name.startswith("standin") else "cu" + name)

        def call(*arguments):
            return function(*map(word, arguments))

        setattr(self, name, call)
        return call


cu = Driver()


def out(function, *arguments):
    """Calls a function whose first argument receives a handle, and gives the handle."""
    handle = ctypes.c_uint64()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle.value


def use_device(ordinal=0):
    context = out(cu.DevicePrimaryCtxRetain, ordinal)
    cu.CtxSetCurrent(context)
    return context


def module():
    return out(cu.ModuleLoadData, "")


def function(name, owner=None):
    return out(cu.ModuleGetFunction, owner or module(), name)


def kernel(name, owner=None):
    return out(cu.LibraryGetKernel, owner or out(cu.LibraryLoadData, ""), name)


def launch(handle, times=1, stream=0):
    for _ in range(times):
        cu.LaunchKernel(handle, 1, 1, 1, 32, 1, 1, 0, stream, 0, 0)


def end_capture(stream):
    graph = ctypes.c_uint64()
    cu.StreamEndCapture(stream, ctypes.byref(graph))
    return graph.value


def say(*values):
    os.write(1, (" ".join(map(str, values)) + "\n").encode())  # in one piece


def pause(*values):
    """Tells the test that we are here, and waits for it."""
    say(*values or ["paused"])
    sys.stdin.readline()


def fork(work):
    child = os.fork()
    if not child:
        work()
        os._exit(0)
    return child


def join(*children):
    for child in children:
        assert os.waitpid(child, 0)[1] == 0


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


def pack(layout, *values):
    return struct.pack(layout, *values)


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
