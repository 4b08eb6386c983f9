#include "user/base/invoker.h"

#include "user/base/procfs.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

/* The outermost of the sudo processes above us, and what the innermost of them started. */
struct sudo {
	pid_t pid;
	pid_t command;
};

static pid_t parent_of(pid_t pid)
{
	return (pid_t)MAX(procfs__status_number(pid, "PPid"), 0);
}

static bool is_sudo(pid_t pid)
{
	g_autofree char *path = procfs__link(pid, "exe");
	g_autofree char *name = path ? g_path_get_basename(path) : NULL;

	return name && g_str_has_prefix(name, "sudo");
}

static struct sudo find_sudo(void)
{
	struct sudo sudo = { .command = getpid(), .pid = getppid() };

	while (sudo.pid && !is_sudo(sudo.pid)) {
		sudo.command = sudo.pid;
		sudo.pid = parent_of(sudo.pid);
	}
	/* With a terminal, sudo forks a monitor of its own. */
	while (sudo.pid && is_sudo(parent_of(sudo.pid)))
		sudo.pid = parent_of(sudo.pid);
	return sudo;
}

static bool contains(GStrv strings, const char *string)
{
	return strings && g_strv_contains((const char *const *)strings, string);
}

static bool is_set_by_sudo(const char *name)
{
	static const char *const names[] = { "HOME", "LOGNAME", "MAIL", "SHELL", "USER", NULL };

	return g_str_has_prefix(name, "SUDO_") || g_strv_contains(names, name);
}

/*
 * /proc keeps the environment that sudo was started with. On top of it goes what was set on
 * purpose since: in sudo's command line, or by a shell between sudo and us.
 */
static GStrv recover_environment(struct sudo sudo)
{
	GStrv environment = procfs__strings(sudo.pid, "environ");
	g_auto(GStrv) sudo_arguments = procfs__strings(sudo.pid, "cmdline");
	g_auto(GStrv) handed_over = procfs__strings(sudo.command, "environ");

	for (char **entry = environ; environment && *entry; entry++) {
		g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);

		if (!parts[0] || !parts[1])
			continue;
		if (contains(sudo_arguments, *entry) || !contains(handed_over, *entry) ||
		    (!g_environ_getenv(environment, parts[0]) && !is_set_by_sudo(parts[0])))
			environment = g_environ_setenv(environment, parts[0], parts[1], true);
	}
	return environment;
}

/* For when sudo has already gone, as with `sudo -b`. */
static GStrv rebuild_environment(const struct passwd *account)
{
	GStrv environment = g_get_environ();

	if (!account)
		return environment;
	environment = g_environ_setenv(environment, "HOME", account->pw_dir, true);
	environment = g_environ_setenv(environment, "LOGNAME", account->pw_name, true);
	return g_environ_setenv(environment, "USER", account->pw_name, true);
}

/* A session can have groups that the group database does not list, as Slurm's do. */
static bool copy_groups(struct invoker *invoker, pid_t pid)
{
	g_autofree char *list = procfs__status(pid, "Groups");

	if (!list || procfs__status_number(pid, "Uid") != invoker->uid)
		return false;

	g_auto(GStrv) numbers = g_strsplit(list, " ", -1);

	for (char **number = numbers; *number; number++) {
		gid_t group = (gid_t)g_ascii_strtoull(*number, NULL, 10);

		g_array_append_val(invoker->groups, group);
	}
	return true;
}

static void look_up_groups(struct invoker *invoker, const char *name)
{
	int count = 0;

	getgrouplist(name, invoker->gid, NULL, &count);
	g_array_set_size(invoker->groups, count);
	getgrouplist(name, invoker->gid, (gid_t *)(void *)invoker->groups->data, &count);
}

static bool read_id(const char *variable, unsigned int *id)
{
	const char *text = g_getenv(variable);
	guint64 value;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &value, NULL))
		return false;
	*id = (unsigned int)value;
	return true;
}

struct invoker *invoker__new(void)
{
	struct invoker *invoker = g_new0(struct invoker, 1);

	invoker->groups = ARRAY_OF(gid_t);
	if (geteuid() != 0 || !read_id("SUDO_UID", &invoker->uid) ||
	    !read_id("SUDO_GID", &invoker->gid)) {
		invoker->environment = g_get_environ();
		return invoker;
	}

	struct sudo sudo = find_sudo();
	const struct passwd *account = getpwuid(invoker->uid);

	invoker->is_other_user = invoker->uid != 0;
	if (sudo.pid)
		invoker->environment = recover_environment(sudo);
	if (!invoker->environment)
		invoker->environment = rebuild_environment(account);
	if (!copy_groups(invoker, parent_of(sudo.pid)) && account)
		look_up_groups(invoker, account->pw_name);
	return invoker;
}

void invoker__free(struct invoker *invoker)
{
	if (!invoker)
		return;
	g_array_unref(invoker->groups);
	g_strfreev(invoker->environment);
	g_free(invoker);
}

/* libc's setgroups() would change every thread. */
static long set_thread_groups(const GArray *groups)
{
	return syscall(SYS_setgroups, groups ? groups->len : 0, groups ? groups->data : NULL);
}

void invoker__enter(const struct invoker *invoker)
{
	if (!invoker->is_other_user)
		return;
	set_thread_groups(invoker->groups);
	setfsgid(invoker->gid);
	setfsuid(invoker->uid);
}

void invoker__leave(const struct invoker *invoker)
{
	int saved = errno;

	if (!invoker->is_other_user)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
	set_thread_groups(NULL);
	errno = saved;
}

bool invoker__become(const struct invoker *invoker)
{
	return !invoker->is_other_user || (!set_thread_groups(invoker->groups) &&
	                                   !setresgid(invoker->gid, invoker->gid, invoker->gid) &&
	                                   !setresuid(invoker->uid, invoker->uid, invoker->uid));
}
