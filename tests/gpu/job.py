"""The program that the checks trace. It runs `COMMAND WORKLOAD STEPS` lines, and answers in JSON.

With the argument `standin` its kernels go to the stand-in driver, so that all else can be rehearsed.
"""

import json
import sys
import time


class Standin:
    def __init__(self):
        import workload

        self.calls = workload
        workload.cu.Init(0)
        workload.cu.standin_set_work(20_000, 0, 0)
        self.kernels = [workload.function(f"_Z7kernel{i}Pf") for i in range(4)]

    def step(self, name):
        for kernel in self.kernels:
            self.calls.launch(kernel)

    def synchronize(self):
        self.calls.cu.CtxSynchronize()

    def profile(self, work):
        return None

    def time_on_gpu(self, work):
        return None

    def start_loaders(self):
        self.calls.join(self.calls.fork(lambda: None))


class PyTorch:
    def __init__(self, device):
        import torch

        self.torch, self.device = torch, device
        size = 4096 if device == "cuda" else 64
        small, large = (torch.ones(n, n, device=device) for n in (32, size))
        images = torch.ones(8, 16, 32, 32, device=device)
        convolution = torch.nn.Conv2d(16, 16, 3).to(device)
        heads = torch.ones(2, 4, 128, 64, device=device, dtype=torch.bfloat16)
        compiled = torch.compile(
            lambda x: (x.sin() * x).sum(1), backend="inductor" if device == "cuda" else "eager"
        )
        self.graph = None
        self.steps = {
            "elementwise": lambda: [small.add(1).relu() for _ in range(50)],
            "gemm": lambda: large @ large,
            "convolution": lambda: convolution(images).sum().backward(),
            "attention": lambda: torch.nn.functional.scaled_dot_product_attention(
                heads, heads, heads
            ),
            "triton": lambda: compiled(small),
            "graph": self.replay,
        }

    def replay(self):
        if self.device != "cuda":
            return
        if not self.graph:
            self.graph = self.torch.cuda.CUDAGraph()
            with self.torch.cuda.graph(self.graph):
                self.steps["elementwise"]()
        self.graph.replay()

    def step(self, name):
        self.steps[name]()

    def synchronize(self):
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def profile(self, work):
        with self.torch.profiler.profile() as profiler:
            seconds = work()["seconds"]
        kernels = [
            event
            for event in profiler.events()
            if event.device_type.name == "CUDA" and not event.name.startswith(("Memcpy", "Memset"))
        ]
        return {
            "seconds": seconds,
            "kernels": len(kernels),
            "kernel_ns": 1e3 * sum(k.time_range.elapsed_us() for k in kernels),
        }

    def time_on_gpu(self, work):
        if self.device != "cuda":
            return None
        first, last = (self.torch.cuda.Event(enable_timing=True) for _ in range(2))
        first.record()
        work()
        last.record()
        last.synchronize()
        return first.elapsed_time(last) * 1e6

    def start_loaders(self):
        self.loaders = iter(self.torch.utils.data.DataLoader(range(10**6), num_workers=2))
        next(self.loaders)


def answer(backend, command, name="", steps=0):
    def queue():
        for _ in range(int(steps)):
            backend.step(name)

    def run():
        start = time.monotonic_ns()
        queue()
        backend.synchronize()
        end = time.monotonic_ns()
        return {"start": start, "end": end, "seconds": (end - start) / 1e9}

    if command == "profile":
        return backend.profile(run)
    if command == "events":
        start = time.monotonic_ns()
        return {"start": start, "events_ns": backend.time_on_gpu(queue)}
    return backend.start_loaders() if command == "loaders" else run()


def main():
    backend = Standin() if sys.argv[1] == "standin" else PyTorch(sys.argv[1])
    print("ready", flush=True)
    for line in sys.stdin:
        try:
            print(json.dumps(answer(backend, *line.split())), flush=True)
        except Exception as error:  # one workload must not end the others
            print(json.dumps({"error": repr(error)}), flush=True)


main()
