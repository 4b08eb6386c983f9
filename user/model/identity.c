#include "user/model/identity.h"

#include "bpf/records.h"
#include "user/base/procfs.h"
#include "user/base/text.h"

enum {
	MAX_JOB_LENGTH = 128
};

/* The innermost launcher first: torchrun often runs under Slurm, one task to a node. */
static const char *const rank_variables[] = {
	"RANK",     "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
	"PMI_RANK", "MV2_COMM_WORLD_RANK",  "SLURM_PROCID",
	NULL,
};

static const char *const job_variables[] = {
	"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "TORCHELASTIC_RUN_ID", "PMIX_NAMESPACE", NULL,
};

static char *join_arguments(const char *arguments, size_t size)
{
	GString *line = g_string_new(NULL);

	/* A process that sets its title leaves NULs after it. */
	while (size && !arguments[size - 1])
		size--;
	for (size_t at = 0; at < size; at += strnlen(arguments + at, size - at) + 1) {
		g_autofree char *argument =
			g_strndup(arguments + at, strnlen(arguments + at, size - at));
		g_autofree char *word = text__shell_word(argument);

		g_string_append_printf(line, "%s%s", at ? " " : "", word);
	}
	return g_string_free(line, !line->len);
}

static const char *first_set(GStrv environment, const char *const *names)
{
	for (; *names; names++) {
		const char *value = g_environ_getenv(environment, *names);

		/* torchrun's run ID is "none" unless the user gives one. */
		if (value && *value && strcmp(value, "none") != 0)
			return value;
	}
	return NULL;
}

static void read_job_and_rank(struct process_row *row)
{
	g_auto(GStrv) environment = procfs__strings((pid_t)row->pid, "environ");
	const char *job = first_set(environment, job_variables);
	const char *rank = first_set(environment, rank_variables);
	gint64 number;

	if (job)
		replace_text(&row->job, g_strndup(job, MAX_JOB_LENGTH));
	if (rank && g_ascii_string_to_signed(rank, 10, 0, G_MAXINT32, &number, NULL))
		row->rank = number;
}

/* Docker, containerd, CRI-O and Podman all put the container's ID in its cgroup's name. */
static char *read_container(pid_t pid)
{
	static GRegex *pattern;
	g_autofree char *cgroups = procfs__read(pid, "cgroup", NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!pattern)
		pattern = g_regex_new(".*[/:-]([0-9a-f]{64})\\b", G_REGEX_RAW, 0, NULL);
	return cgroups && g_regex_match(pattern, cgroups, 0, &match) ? g_match_info_fetch(match, 1)
	                                                             : NULL;
}

void identity__read(struct process_row *row, const char *arguments, size_t size)
{
	g_autofree char *read = size ? NULL : procfs__read((pid_t)row->pid, "cmdline", &size);

	if (read || arguments)
		replace_text(&row->cmdline,
		             join_arguments(read ?: arguments, MIN(size, MAX_CMDLINE_BYTES)));
	replace_text(&row->container, read_container((pid_t)row->pid));
	read_job_and_rank(row);
}

void identity__clear(struct process_row *row)
{
	g_free(row->name);
	g_free(row->cmdline);
	g_free(row->container);
	g_free(row->job);
}
