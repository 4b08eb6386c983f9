#include "user/capture/cgroup_search.h"

#include "user/base/procfs.h"

#include <fts.h>

/* The kubelet names a folder NAMESPACE_NAME_UID for each pod. */
#define POD_LOGS "/var/log/pods"
#define UID "[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"

static const struct {
	const char *noun, *hint;
} owners[] = {
	[OWNER_CONTAINER] = { "container", "give its ID, as docker ps or crictl ps prints it" },
	[OWNER_POD] = { "pod", "give its NAMESPACE/NAME or its UID, on the node where it runs" },
	[OWNER_JOB] = { "Slurm job", "give its number, on a node that squeue lists for it" },
};

/* From each pod's UID to its NAMESPACE/NAME. */
static GHashTable *list_pods(void)
{
	g_autoptr(GDir) folders = g_dir_open(POD_LOGS, 0, NULL);
	GHashTable *pods = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	for (const char *folder; folders && (folder = g_dir_read_name(folders));) {
		g_auto(GStrv) parts = g_strsplit(folder, "_", -1);

		if (g_strv_length(parts) == 3 &&
		    g_regex_match_simple("^" UID "$", parts[2], G_REGEX_RAW, 0))
			g_hash_table_insert(pods, g_strdup(parts[2]),
			                    g_strconcat(parts[0], "/", parts[1], NULL));
	}
	return pods;
}

static void add_uids_of_pod(GString *pattern, const char *name)
{
	g_autoptr(GHashTable) pods = list_pods();
	GHashTableIter each;
	char *uid, *full;

	if (g_regex_match_simple("^" UID "$", name, G_REGEX_RAW, 0))
		g_string_append_printf(pattern, "|%s", name);
	for (g_hash_table_iter_init(&each, pods);
	     g_hash_table_iter_next(&each, (void **)&uid, (void **)&full);)
		if (!strcmp(name, full) || !strcmp(name, strchr(full, '/') + 1))
			g_string_append_printf(pattern, "|%s", uid);
}

static char *match_in_cgroups(pid_t pid, const char *source)
{
	g_autofree char *cgroups = procfs__read(pid, "cgroup", NULL);
	g_autoptr(GRegex) pattern = g_regex_new(source, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return cgroups && g_regex_match(pattern, cgroups, 0, &match) ? g_match_info_fetch(match, 1)
	                                                             : NULL;
}

char *cgroup_search__pod_of(pid_t pid)
{
	g_autofree char *uid = match_in_cgroups(pid, "[/-]pod([0-9a-f_-]{32,36})(/|\\.slice|$)");
	g_autoptr(GHashTable) pods = uid ? list_pods() : NULL;

	return uid ? g_strdup(g_hash_table_lookup(pods, g_strdelimit(uid, "_", '-')) ?: uid) : NULL;
}

char *cgroup_search__job_of(pid_t pid)
{
	return match_in_cgroups(pid, "/job_([0-9]+)(/|$)");
}

/* Of the cgroup's own name, under either the systemd or the cgroupfs driver. */
static char *pattern_for(enum cgroup_owner owner, const char *name)
{
	g_autoptr(GString) uids = g_string_new("(?!)");
	/* kubectl prints an ID after its runtime. */
	const char *id = strstr(name, "://") ? strstr(name, "://") + 3 : name;
	g_autofree char *literal = g_regex_escape_string(id, -1);

	if (owner == OWNER_CONTAINER)
		return g_strdup_printf("^(?!.*conmon)(.*[-:])?(?=%s)[0-9a-f]{64}(\\.scope)?$",
		                       literal);
	if (owner == OWNER_JOB)
		return g_strdup_printf("^job_%s$", literal);
	add_uids_of_pod(uids, name);
	g_string_replace(uids, "-", "[-_]", 0);
	return g_strdup_printf("(^|-)pod(%s)(\\.slice)?$", uids->str);
}

/* With version 1 each hierarchy has the same cgroups, and any one will do. */
static GPtrArray *find_all(const GRegex *pattern)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
	FTS *walk = fts_open((char *[]){ "/sys/fs/cgroup", NULL },
	                     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D || !g_regex_match(pattern, entry->fts_name, 0, NULL))
			continue;
		if (g_hash_table_add(names, g_strdup(entry->fts_name)))
			g_ptr_array_add(found, g_strdup(entry->fts_path));
		fts_set(walk, entry, FTS_SKIP);
	}
	if (walk)
		fts_close(walk);
	return found;
}

char *cgroup_search__find(enum cgroup_owner owner, const char *name, GError **error)
{
	g_autofree char *plain = g_strstrip(g_ascii_strdown(name, -1));
	g_autofree char *valid = g_utf8_make_valid(plain, -1);
	g_autofree char *source = pattern_for(owner, valid);
	g_autoptr(GRegex) pattern = *plain ? g_regex_new(source, G_REGEX_RAW, 0, NULL) : NULL;
	g_autoptr(GPtrArray) found = pattern ? find_all(pattern) : g_ptr_array_new();

	if (found->len == 1)
		return g_strdup(found->pdata[0]);
	fail(error, "%s %s here is called '%s': %s", found->len ? "more than one" : "no",
	     owners[owner].noun, name, owners[owner].hint);
	return NULL;
}
