/*
 * The floors. Until its input ends, `bare_probe LIBCUDA 1|2` holds empty probes on the launch's
 * sites, and `bare_probe scheduler` empty programs on the tracepoints that gpbpf uses.
 * `bare_probe LIBCUDA cycle` attaches and detaches the entry site, and then says how often.
 */
#include "uprobes/sites.h"
#include "user/capture/multi_link.h"
#include "user/symbols/elf_file.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>

static bool find_launch_sites(int fd, struct sites *sites)
{
	AUTO(elf_file) *file = elf_file__new(fd);
	g_autoptr(GArray) functions = elf_file__functions(file);
	struct decoder *decoder = decoder__new(THIS_MACHINE);
	struct code code;
	bool found = false;

	FOR_EACH_ITEM(struct elf_function, function, functions)
		if (!strcmp(function->name, "cuLaunchKernel"))
			found = elf_file__code(file, function, &code) &&
			        sites__prove(decoder, &code, sites);
	decoder__free(decoder);
	return found;
}

static bool attach_to_launches(const char *path, int count)
{
	struct sites sites;

	return find_launch_sites(open(path, O_RDONLY), &sites) &&
	       multi_link__create(multi_link__load_empty_program(), path,
	                          (uint64_t[]){ sites.entry.offset, sites.exit.offset }, NULL,
	                          count, 0) >= 0;
}

static bool cycle(const char *path)
{
	struct sites sites;
	int program = multi_link__load_empty_program(), cycles = 0;

	if (!find_launch_sites(open(path, O_RDONLY), &sites))
		return false;
	fputs("attached\n", stderr);
	for (; !poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 5); cycles++)
		close(multi_link__create(program, path, &sites.entry.offset, NULL, 1, 0));
	return printf("%d\n", cycles) > 0;
}

static bool attach_to_tracepoint(const char *name)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
		                                { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_RAW_TP,
	            .attach_btf_id = libbpf_find_vmlinux_btf_id(name, BPF_TRACE_RAW_TP));

	return bpf_raw_tracepoint_open(NULL, bpf_prog_load(BPF_PROG_TYPE_TRACING, NULL, "GPL",
	                                                   return_zero, 2, &options)) >= 0;
}

int main(int count, char **arguments)
{
	if (count == 3 && !strcmp(arguments[2], "cycle"))
		return cycle(arguments[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
	if (count == 3 ? !attach_to_launches(arguments[1], *arguments[2] - '0')
	               : !attach_to_tracepoint("sched_switch") ||
	                         !attach_to_tracepoint("sched_waking"))
		return EXIT_FAILURE;
	fputs("attached\n", stderr);
	while (getchar() != EOF)
		;
	return EXIT_SUCCESS;
}
