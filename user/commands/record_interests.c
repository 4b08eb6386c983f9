#include "user/commands/record_interests.h"

#include "user/commands/command.h"

enum {
	MAX_SAMPLE_HZ = 10000,
	MAX_PROBES = 64,
};

static bool read_kinds(char *const *lists, struct interests *interests, GError **error)
{
	static const char *const names[] = {
		"cuda", "sched", "nvtx", "nccl", "osrt", "none", NULL
	};
	bool none;
	bool *const wanted[] = { &interests->cuda, &interests->sched, &interests->nvtx,
		                 &interests->nccl, &interests->osrt,  &none };
	g_auto(GStrv) items = option__items(lists ?: (char *[]){ "cuda,sched,nvtx,nccl", NULL });
	int index = 0;

	for (char **item = items; *item; item++) {
		if (!option__choice("-t", *item, names, &index, error))
			return false;
		*wanted[index] = true;
	}
	return *items || option__choice("-t", "", names, &index, error);
}

static bool read_sample_rate(const char *text, int *hertz, GError **error)
{
	g_autofree char *word = g_strstrip(g_ascii_strdown(text, -1));
	char *unit;
	long number = strtol(word, &unit, 10);

	if (strcmp(word, "none") != 0 && (unit == word || number < 0 || number > MAX_SAMPLE_HZ ||
	                                  (*unit && strcmp(g_strchug(unit), "hz") != 0)))
		return fail(error, "--sample cannot be '%s': give a rate from 1 to %d, or none",
		            text, MAX_SAMPLE_HZ);
	*hertz = (int)number;
	return true;
}

static void named_probe__clear(void *probe)
{
	g_free(((struct named_probe *)probe)->library);
	g_free(((struct named_probe *)probe)->symbol);
}

static bool read_probes(char *const *texts, GArray *probes, GError **error)
{
	g_array_set_clear_func(probes, named_probe__clear);
	for (; texts && *texts; texts++) {
		const char *colon = strrchr(*texts, ':');

		if (!colon || colon == *texts || !colon[1])
			return fail(error,
			            "--probe cannot be '%s': give a library and a function, as in "
			            "libGL.so.1:glXSwapBuffers",
			            *texts);
		if (probes->len == MAX_PROBES)
			return fail(error, "there can be at most %d of --probe", MAX_PROBES);

		g_autofree char *library = g_strndup(*texts, colon - *texts);
		struct named_probe probe = { strchr(library, '/')
			                             ? g_canonicalize_filename(library, NULL)
			                             : g_strdup(library),
			                     g_strdup(colon + 1) };

		g_array_append_val(probes, probe);
	}
	return true;
}

bool typed_interests__read(const struct typed_interests *typed, struct interests *interests,
                           GError **error)
{
	*interests = (struct interests){ .nvtx_shim = typed->nvtx_shim,
		                         .gpu_times = typed->gpu_times,
		                         .samples_all = typed->samples_all,
		                         .probes = ARRAY_OF(struct named_probe) };
	if (!read_kinds(typed->kinds, interests, error) ||
	    !read_sample_rate(typed->sample ?: DEFAULT_SAMPLE_HZ, &interests->sample_hz, error) ||
	    !option__duration("--osrt-threshold", typed->osrt_threshold ?: DEFAULT_OSRT_THRESHOLD,
	                      &interests->min_syscall_ns, error) ||
	    !read_probes(typed->probes, interests->probes, error))
		return false;
	if (interests->gpu_times && !interests->cuda)
		return fail(error, "--gpu-times needs cuda among the kinds that -t lists");
	if (typed->osrt_threshold && !interests->osrt)
		return fail(error, "--osrt-threshold needs osrt among the kinds that -t lists");
	return !interests->samples_all || interests->sample_hz ||
	       fail(error, "--sample-all cannot go with --sample none");
}

void typed_interests__clear(struct typed_interests *typed)
{
	g_strfreev(typed->kinds);
	g_strfreev(typed->probes);
	g_free(typed->sample);
	g_free(typed->osrt_threshold);
}
