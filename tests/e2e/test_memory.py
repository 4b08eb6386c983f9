"""Allocations over time, and copies with their size and direction."""

from harness import attach, record

MIB = 1 << 20
BUFFERS = """
    use_device()
    device, pinned = out(cu.MemAlloc_v2, 4 * MIB), out(cu.MemHostAlloc, 2 * MIB, 0)
    managed, pageable = out(cu.MemAllocManaged, MIB, 1), 0x10000
"""
COPIES = "SELECT bytes, source, destination FROM copies ORDER BY call_id"


def test_copies_have_size_and_direction():
    trace = record(
        BUFFERS
        + """
    cu.MemcpyHtoD_v2(device, pageable, 1)
    cu.MemcpyHtoDAsync_v2(device, pinned + 100, 2, 0)
    cu.MemcpyDtoH_v2(pinned + 2 * MIB, device, 3)
    cu.Memcpy(pinned, device + MIB, 4)
    cu.MemcpyAsync(device, managed, 5 << 32, 0)
    cu.Memcpy(device, pageable, 6)
    cu.MemHostRegister_v2(pageable, 4096, 0)
    cu.MemcpyHtoD_v2(device, pageable, 7)
    cu.MemHostUnregister(pageable)
    end = "QQI4xQQQQ"
    cu.Memcpy2D_v2(pack(end * 2 + "QQ", 0, 0, 1, pageable, 0, 0, 0, 0, 0, 2, 0, device, 0, 0, 8, 10))
    cu.MemcpyBatchAsync_v2(0, 0, pack("3Q", 100, 20, 3), 3, 0, 0, 0, 0x77)
    cu.MemsetD32Async(device, 0, 25, 0)
    """
    )
    assert trace.rows(COPIES) == [
        (1, "pageable", "device"),
        (2, "pinned", "device"),
        (3, "device", "pageable"),
        (4, "device", "pinned"),
        (5 << 32, "managed", "device"),
        (6, "unknown", "device"),
        (7, "pinned", "device"),
        (80, "pageable", "device"),
        (123, "unknown", "unknown"),
    ]
    assert trace.value("SELECT stream FROM copies WHERE bytes = 123") == 0x77
    sizes = {row["Operation"]: row["Size (B)"] for row in trace.report("copy_sum")}
    assert (sizes["pageable to device"], sizes["memset"]) == (81, 100)


def test_live_bytes_peak_and_what_was_never_freed():
    trace = record(
        BUFFERS
        + """
    pooled = out(cu.MemAllocAsync, 8 * MIB, 0)
    cu.MemFree_v2(device)
    cu.MemFreeAsync(pooled, 0)
    cu.standin_fail_next(2)
    cu.MemAlloc_v2(bytes(8), 999 * MIB)
    out(cu.MemAllocPitch_v2, bytes(8), 1000, 1024, 4)
    cu.MemFreeHost(pinned)
    """
    )
    levels = trace.column("SELECT live_bytes FROM memory WHERE kind = 'device' ORDER BY time_ns")
    assert levels == [4 * MIB, 12 * MIB, 8 * MIB, 0, MIB]
    report = {
        r["Kind"]: (r["Peak (B)"], r["Never Freed (B)"], r["Basis"]) for r in trace.report("memory")
    }
    assert report == {
        "device": (12 * MIB, MIB, "whole life"),
        "pinned": (2 * MIB, 0, "whole life"),
        "managed": (MIB, MIB, "whole life"),
    }
    assert {row["Allocated By"] for row in trace.report("leaks")} == {
        "cuMemAllocPitch",
        "cuMemAllocManaged",
    }


def test_virtual_memory_lives_until_it_is_released_and_unmapped():
    trace = record("""
        on_device_1 = pack("IIIi16x", 1, 0, 1, 1)
        for part in range(2):
            handle = out(cu.MemCreate, 2 * MIB, on_device_1, 0)
            cu.MemMap(0x900000000 + part * 2 * MIB, 2 * MIB, 0, handle, 0)
            cu.MemRelease(handle)
        cu.Memcpy(0x900000000 + 3 * MIB, 0, 9)
        cu.MemUnmap(0x900000000, 4 * MIB)
    """)
    unmapped = trace.value("SELECT end_ns FROM calls WHERE api = 'cuMemUnmap'")
    assert (
        trace.rows("SELECT bytes, device, end_ns FROM allocations") == [(2 * MIB, 1, unmapped)] * 2
    )
    assert trace.rows(COPIES) == [(9, "unknown", "device")]


def test_a_context_takes_its_memory_with_it():
    trace = record("""
        use_device(0)
        out(cu.MemAlloc_v2, 1)
        context = out(cu.CtxCreate_v2, 0, 1)
        out(cu.MemAlloc_v2, 2)
        cu.CtxDestroy_v2(context)
    """)
    assert trace.rows("SELECT bytes, device, end_ns NOT NULL FROM allocations") == [
        (1, 0, 0),
        (2, 1, 1),
    ]


def test_a_late_attach_invents_nothing():
    trace = attach(
        BUFFERS
        + """
    pause()
    cu.MemcpyHtoD_v2(device, pinned, 1)
    cu.Memcpy(device, pinned, 2)
    cu.MemFree_v2(device)
    out(cu.MemAlloc_v2, MIB)
    """
    )
    assert trace.rows(COPIES) == [(1, "host", "device"), (2, "unknown", "unknown")]
    assert trace.rows("SELECT live_bytes, since_attach FROM memory") == [(MIB, 1)]
    assert trace.report("memory")[0]["Basis"] == "since attach"
    assert trace.value("SELECT count FROM diagnostics WHERE code = 'unknown_frees'") == 1
    assert trace.counts("device", "calls") == {None: 4}
