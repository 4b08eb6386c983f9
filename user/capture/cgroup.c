#include "user/capture/cgroup.h"

#include "user/base/procfs.h"

#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/* A version 1 hierarchy is known by its controllers, which are among its mount's options. */
static uint32_t hierarchy_of_mount(const struct mntent *mount)
{
	g_autofree char *memberships = procfs__read(getpid(), "cgroup", NULL);
	g_auto(GStrv) lines = g_strsplit(memberships ?: "", "\n", -1);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit_set(*line, ":,", 3);

		if (fields[0] && fields[1] && *fields[1] && hasmntopt(mount, fields[1]))
			return (uint32_t)g_ascii_strtoull(fields[0], NULL, 10);
	}
	return 0;
}

static uint32_t hierarchy_on(dev_t device)
{
	g_autoptr(FILE) mounts = fopen("/proc/self/mounts", "re");
	struct stat status;

	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));)
		if (!strcmp(mount->mnt_type, "cgroup") && !stat(mount->mnt_dir, &status) &&
		    status.st_dev == device)
			return hierarchy_of_mount(mount);
	return 0;
}

static bool select_folder(const char *path, struct selection *selection)
{
	struct statfs system;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode) || statfs(path, &system))
		return false;
	*selection = (struct selection){ .kind = SELECT_CGROUP, .cgroup_id = status.st_ino };
	if (system.f_type == CGROUP_SUPER_MAGIC)
		selection->cgroup_hierarchy = hierarchy_on(status.st_dev);
	return system.f_type == CGROUP2_SUPER_MAGIC || selection->cgroup_hierarchy;
}

bool cgroup__select(const char *path, struct selection *selection, GError **error)
{
	static const char *const roots[] = { "", "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; *path && i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *folder = g_build_filename(roots[i], path, NULL);

		if (select_folder(folder, selection))
			return true;
	}
	return fail(error,
	            "'%s' is not a cgroup: give a folder under /sys/fs/cgroup, or a path from "
	            "/proc/PID/cgroup",
	            path);
}
