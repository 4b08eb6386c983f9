"""Workloads with one cause of slowness planted, and healthy ones that look like them."""

import os
import textwrap

CPU = min(os.sched_getaffinity(0))
SETUP = """
cu.Init(0); use_device()
f, event = function("_Z4gemmPf"), out(cu.EventCreate, 0)
def kernels_take(microseconds, queue=0, spins=0):
    cu.standin_set_work(microseconds * 1000, queue * 1000, spins)
def steps(seconds=0.7):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
def train(culprit=lambda: None, seconds=0.7):
    for _ in steps(seconds):
        culprit(); launch(f, 20); cu.CtxSynchronize()
def forever(work):
    def loop():
        while True: work()
    threading.Thread(target=loop, daemon=True).start()
kernels_take(500)
"""


def workload(code):
    return SETUP + textwrap.dedent(code) + "\nos._exit(0)"


# In each, the function `culprit` is the code responsible.
CAUSES = {
    "launch_bound": """
        kernels_take(1)
        def culprit(): launch(f, 2000)
        train(culprit)
    """,
    "host_compute": "def culprit(): spin(0.02)\ntrain(culprit)",
    "sleep": "def culprit(): time.sleep(0.02)\ntrain(culprit)",
    "cpu_starved": f"""
        os.sched_setaffinity(0, [{CPU}])
        hogs = [fork(lambda: spin(0.8)) for _ in range(4)]; os.nice(10)
        def culprit(): sum(range(300_000)); launch(f)
        train(culprit); join(*hogs)
    """,
    "lock_wait": """
        lock, asked = threading.Lock(), threading.Semaphore(0)
        def logger(): asked.acquire(); time.sleep(0.025); lock.release()
        forever(logger); lock.acquire()
        def culprit(): asked.release(); lock.acquire()
        train(culprit)
    """,
    "gil_wait": """
        sys.setswitchinterval(0.002)
        forever(lambda: sum(range(1000)))
        def culprit():  # each time the other thread takes the GIL, and more often than at launches
            for _ in range(60): time.sleep(0.0001)
        train(culprit)
    """,
    "python_gc": """
        import gc
        heap = [[] for _ in range(600_000)]
        def culprit(): gc.collect()
        train(culprit)
    """,
    "input_wait": """
        near, far = os.pipe(); asks, asked = os.pipe()
        def loader():
            os.close(asked)
            while os.read(asks, 1): spin(0.025); os.write(far, b"x")
        fork(loader)
        def culprit(): os.write(asked, b"x"); os.read(near, 1)
        train(culprit)
    """,
    "needless_syncs": """
        kernels_take(400)
        def culprit(): launch(f); cu.CtxSynchronize(); spin(0.0003)
        for _ in steps(): culprit()
    """,
    "blocking_copies": """
        device, host = out(cu.MemAlloc_v2, 64 * MIB), ctypes.create_string_buffer(8)
        def culprit(): kernels_take(10_000); cu.MemcpyHtoD_v2(device, host, 64 * MIB); kernels_take(500)
        train(culprit)
    """,
    "pageable_copies": """
        device, host = out(cu.MemAlloc_v2, 64 * MIB), ctypes.create_string_buffer(8)
        cu.standin_set_delay(8_000_000)
        def culprit(): cu.MemcpyHtoDAsync_v2(device, host, 64 * MIB, 0)
        train(culprit)
    """,
    "allocations_in_loop": """
        cu.standin_set_delay(4_000_000)
        def culprit(): cu.MemFree_v2(out(cu.MemAlloc_v2, MIB))
        train(culprit)
    """,
    "module_loads_in_loop": """
        cu.standin_set_delay(6_000_000)
        def culprit(): module()
        train(culprit)
    """,
    "leak": "def culprit(): out(cu.MemAlloc_v2, MIB)\ntrain(culprit)",
    "driver_errors": "def culprit(): cu.standin_fail_next(2); cu.MemAlloc_v2(bytes(8), MIB)\ntrain(culprit)",
    "cuda_after_fork": """
        def culprit(): cu.standin_fail_next(3); cu.MemAlloc_v2(bytes(8), MIB)
        join(fork(culprit)); train()
    """,
}

HEALTHY = {
    "sleeping syncs": "train()",
    "spinning syncs": "kernels_take(500, spins=1); train()",
    "a full queue": "kernels_take(300, queue=20_000)\nfor _ in steps(): launch(f, 10); spin(0.001)",
    "event polling": """
        for _ in steps(1.5):
            launch(f, 40); cu.EventRecord(event, 0); cu.standin_set_delay(20_000)
            while cu.EventQuery(event): pass
    """,
    "event polling with sleeps": """
        for _ in steps():
            launch(f, 40); cu.EventRecord(event, 0)
            while cu.EventQuery(event): time.sleep(0.001)
    """,
    "a backward thread": """
        go, done = threading.Semaphore(0), threading.Semaphore(0)
        def backward(): go.acquire(); launch(f, 40); cu.CtxSynchronize(); done.release()
        forever(backward)
        for _ in steps(): launch(f, 20); go.release(); done.acquire()
    """,
    "a caching allocator": """
        cu.standin_set_delay(2_000_000); cache = []
        def allocate():
            if len(cache) < 12: cache.append(out(cu.MemAlloc_v2, 64 * MIB))
        train(allocate)
    """,
    "routine errors": """
        def look_up(): cu.standin_fail_next(500); cu.ModuleGetFunction(bytes(8), 1, "optional")
        train(look_up)
    """,
    "start-up": """
        spin(0.3); launch(function("warm_up")); cu.CtxSynchronize()
        cu.standin_set_delay(20_000_000); [module() for _ in range(10)]; time.sleep(0.4)
        train()
    """,
    "an idle server": """
        import queue, select
        requests, listener = queue.Queue(), select.epoll()
        forever(lambda: (listener.poll(0.1), requests.put(1)))
        train(requests.get, 1.2)
    """,
}
