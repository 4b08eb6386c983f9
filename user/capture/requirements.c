#include "user/capture/requirements.h"

#include "user/base/procfs.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define HOST_PID_NAMESPACE 0xEFFFFFFC /* PROC_PID_INIT_INO */
#define HOST_USER_NAMESPACE 0xEFFFFFFD
#define CONTAINER_FLAGS "start the container with --privileged --pid=host"
#define NEEDED_TO_READ "without %s, the files and memory of some processes cannot be read"

enum {
	BASE_DESCRIPTORS = 256,
	DESCRIPTORS_PER_CPU = 6,
};

static void check__clear(void *check)
{
	g_free(((struct check *)check)->detail);
}

GArray *checks__new(void)
{
	GArray *checks = ARRAY_OF(struct check);

	g_array_set_clear_func(checks, check__clear);
	return checks;
}

void checks__add(GArray *checks, const char *name, enum verdict verdict, const char *fix,
                 const char *format, ...)
{
	struct check check = { name, verdict, .fix = verdict == VERDICT_OK ? NULL : fix };
	va_list arguments;

	va_start(arguments, format);
	check.detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_array_append_val(checks, check);
}

static bool has_capability(int capability)
{
	g_autofree char *set = procfs__status(getpid(), "CapEff");

	return set && g_ascii_strtoull(set, NULL, 16) >> capability & 1;
}

static bool is_in_namespace(const char *path, ino_t inode)
{
	struct stat status;

	return stat(path, &status) || status.st_ino == inode;
}

bool requirements__in_host_pid_namespace(void)
{
	return is_in_namespace("/proc/self/ns/pid", HOST_PID_NAMESPACE);
}

static char *read_setting(const char *path)
{
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

/* Empty if nothing is. */
static char *missing_to_read(void)
{
	const struct {
		const char *name;
		bool is_there;
	} needs[] = {
		{ "CAP_SYS_PTRACE", has_capability(CAP_SYS_PTRACE) },
		{ "CAP_CHECKPOINT_RESTORE",
		  has_capability(CAP_CHECKPOINT_RESTORE) || has_capability(CAP_SYS_ADMIN) },
		{ "CAP_DAC_READ_SEARCH",
		  has_capability(CAP_DAC_READ_SEARCH) || has_capability(CAP_DAC_OVERRIDE) },
	};
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
		if (!needs[i].is_there)
			g_string_append_printf(names, "%s%s", names->len ? " and " : "",
			                       needs[i].name);
	return g_string_free(names, false);
}

void requirements__warn(GArray *notes)
{
	g_autofree char *missing = missing_to_read();

	if (*missing)
		notes__add(notes, (struct note){ NOTE_WARNING, "few_privileges" }, NEEDED_TO_READ,
		           missing);
}

static void check_privileges(GArray *checks)
{
	bool is_admin = has_capability(CAP_SYS_ADMIN);
	g_autofree char *missing = missing_to_read();

	if (!is_in_namespace("/proc/self/ns/user", HOST_USER_NAMESPACE))
		checks__add(checks, "privileges", VERDICT_FAILED,
		            "run gpbpf on the host, or in a container that is not rootless "
		            "(--userns=host)",
		            "BPF tracing is not allowed inside a user namespace");
	else if (!is_admin && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
		checks__add(checks, "privileges", VERDICT_FAILED,
		            geteuid() ? "run gpbpf with sudo" : CONTAINER_FLAGS,
		            "tracing needs root, or CAP_BPF and CAP_PERFMON");
	else if (*missing)
		checks__add(checks, "privileges", VERDICT_LIMITED, "add that, or use sudo",
		            NEEDED_TO_READ, missing);
	else
		checks__add(checks, "privileges", VERDICT_OK, NULL, "enough to trace any process");
}

static void check_system_call(GArray *checks)
{
	/* An unknown command is refused as invalid by any kernel that lets the call in. */
	bool refused = syscall(SYS_bpf, -1, NULL, 0) < 0 && errno != EINVAL;

	if (refused && errno == ENOSYS)
		checks__add(
			checks, "bpf", VERDICT_FAILED,
			"use a kernel with CONFIG_BPF_SYSCALL, outside any sandbox such as gVisor",
			"there is no bpf system call");
	else if (refused && procfs__status_number(getpid(), "Seccomp") > 0)
		checks__add(checks, "bpf", VERDICT_FAILED,
		            CONTAINER_FLAGS ", or with --security-opt seccomp=unconfined",
		            "a seccomp filter blocks the bpf system call");
}

static void check_btf(GArray *checks)
{
	bool found = !access("/sys/kernel/btf/vmlinux", R_OK);

	checks__add(checks, "btf", found ? VERDICT_OK : VERDICT_FAILED,
	            "use a kernel built with CONFIG_DEBUG_INFO_BTF; in a container, mount /sys",
	            "/sys/kernel/btf/vmlinux is %s", found ? "there" : "missing");
}

static void check_lockdown(GArray *checks)
{
	g_autofree char *modes = read_setting("/sys/kernel/security/lockdown");
	bool forbids = modes && strstr(modes, "[confidentiality]");

	checks__add(checks, "lockdown", forbids ? VERDICT_FAILED : VERDICT_OK,
	            "boot with lockdown=integrity, or without lockdown", "%s",
	            forbids ? "confidentiality lockdown forbids reading the kernel"
	                    : "does not forbid tracing");
}

static void check_paranoia(GArray *checks)
{
	g_autofree char *text = read_setting("/proc/sys/kernel/perf_event_paranoid");
	int level = text ? (int)g_ascii_strtoll(text, NULL, 10) : 0;
	bool may_forbid = level > 2 && !has_capability(CAP_SYS_ADMIN);

	checks__add(checks, "paranoid", may_forbid ? VERDICT_LIMITED : VERDICT_OK,
	            "use sudo, add CAP_SYS_ADMIN, or run sysctl kernel.perf_event_paranoid=2",
	            "perf_event_paranoid is %d%s", level,
	            may_forbid ? ", which can forbid sampling and watching for new libraries" : "");
}

static void check_pid_namespace(GArray *checks)
{
	bool is_host = requirements__in_host_pid_namespace();
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	if (!self || g_ascii_strtoll(self, NULL, 10) != getpid())
		checks__add(checks, "container", VERDICT_FAILED, "mount this namespace's own /proc",
		            "/proc is missing, or belongs to another PID namespace");
	else
		checks__add(checks, "container", is_host ? VERDICT_OK : VERDICT_LIMITED,
		            "to see the whole machine, start the container with --pid=host", "%s",
		            is_host ? "all processes are visible"
		                    : "only the processes of this PID namespace are visible");
}

void requirements__check(GArray *checks)
{
	check_privileges(checks);
	check_system_call(checks);
	check_btf(checks);
	check_lockdown(checks);
	check_paranoia(checks);
	check_pid_namespace(checks);
}

bool requirements__check_descriptors(GError **error)
{
	rlim_t needed = BASE_DESCRIPTORS + DESCRIPTORS_PER_CPU * sysconf(_SC_NPROCESSORS_CONF);
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = files.rlim_max;
	if (files.rlim_max < needed)
		return fail(error,
		            "the limit on open files is %ju, and gpbpf needs %ju: raise it with "
		            "ulimit -Hn",
		            (uintmax_t)files.rlim_max, (uintmax_t)needed);
	return !setrlimit(RLIMIT_NOFILE, &files) ||
	       fail_errno(error, "cannot raise the limit on open files");
}

void requirements__explain_load_failure(int code, GError **error)
{
	g_autoptr(GArray) checks = checks__new();

	requirements__check(checks);
	FOR_EACH_ITEM(struct check, check, checks) {
		if (check->verdict == VERDICT_FAILED) {
			fail(error, "%s: %s", check->detail, check->fix);
			return;
		}
	}
	fail(error, "cannot load the BPF programs (%s): %s", g_strerror(code),
	     code == ENOMEM
	             ? "free some memory, or raise this cgroup's limit"
	             : "Linux 5.15 or later is needed; GPBPF_DEBUG=1 shows the kernel's reason");
}
