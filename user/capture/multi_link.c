#include "user/capture/multi_link.h"

#include "user/capture/shield.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

int multi_link__create(int program, const char *path, const uint64_t *offsets,
                       const uint64_t *cookies, uint32_t count, pid_t pid)
{
	/* `link_create` of union bpf_attr, which older headers lack. */
	struct {
		uint32_t program, target, attach_type, flags;
		const void *path, *offsets, *reference_counters, *cookies;
		uint32_t count, probe_flags, pid, padding;
	} attributes = {
		.program = program,
		.attach_type = MULTI_LINK_ATTACH_TYPE,
		.path = path,
		.offsets = offsets,
		.cookies = cookies,
		.count = count,
		.pid = pid,
	};

	return (int)shielded_syscall(SYS_bpf, BPF_LINK_CREATE, (long)&attributes,
	                             sizeof(attributes), 0, 0);
}

/* A folder cannot be probed, so the error tells how far the kernel got. */
static int error_of_link_to_folder(int program, pid_t pid)
{
	uint64_t offset = 0;
	AUTO_CLOSE int link = multi_link__create(program, "/", &offset, NULL, 1, pid);

	return link < 0 ? errno : 0;
}

int multi_link__load_empty_program(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = MULTI_LINK_ATTACH_TYPE);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
	                     G_N_ELEMENTS(return_zero), &options);
}

struct multi_link_support multi_link__probe(void)
{
	AUTO_CLOSE int program = multi_link__load_empty_program();

	if (program < 0 || error_of_link_to_folder(program, 0) != EBADF)
		return (struct multi_link_support){ 0 };
	/* The change that fixed the filter also began to refuse a negative PID. */
	return (struct multi_link_support){ true, error_of_link_to_folder(program, -1) == EINVAL };
}
