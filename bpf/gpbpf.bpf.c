/* All kernel programs, in one object so that they share their maps. */
#include "bpf/calls.bpf.h"
#include "bpf/counting.bpf.h"
#include "bpf/lifecycle.bpf.h"
#include "bpf/mappings.bpf.h"
#include "bpf/sampling.bpf.h"
#include "bpf/scheduler.bpf.h"
#include "bpf/syscalls.bpf.h"

/* The kernel lends its tracing helpers only to programs that declare a GPL-compatible licence. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
