#include "user/capture/driver.h"

#include "uprobes/sites.h"
#include "user/symbols/elf_file.h"

enum {
	MAX_SYMBOL_LENGTH = 100,
	MAX_EXPORTS = SITE_MAX_APIS / 2,
	MAX_EXPORT_BYTES = 64 << 10,
};

struct planner {
	struct driver *driver;
	enum detail detail;
	bool shadow_stacks; /* some process that could hit our probes may have them on */
	GHashTable *taken;  /* offsets: one instruction gets one probe */
};

static bool is_cuda_export(const struct elf_function *function)
{
	return g_str_has_prefix(function->name, "cu") && g_ascii_isupper(function->name[2]) &&
	       strlen(function->name) <= MAX_SYMBOL_LENGTH && function->size <= MAX_EXPORT_BYTES;
}

static void add_site(struct planner *planner, struct probe_set *set, const struct api *api,
                     uint64_t offset, union site_cookie cookie)
{
	struct driver *driver = planner->driver;

	if (!g_hash_table_add(planner->taken, KEY(offset)))
		return;
	if (planner->detail == DETAIL_TOTALS && set == driver->hot)
		g_array_append_vals(driver->metered, &(struct metered_site){ offset, cookie, api },
		                    1);
	else
		probe_set__add(set, offset, cookie);
}

static void add_result_site(struct planner *planner, struct probe_set *set, const struct api *api,
                            enum site_role role, const struct site *site)
{
	add_site(planner, set, api, site->offset,
	         (union site_cookie){
			 .api = api->id, .role = role, .result_register = site->result_register });
}

static void add_entry_site(struct planner *planner, struct probe_set *set, const struct api *api,
                           enum site_role role, const struct sites *sites)
{
	add_site(planner, set, api, sites->entry.offset,
	         (union site_cookie){
			 .api = api->id,
			 .role = role,
			 .guard = sites->guard,
			 .guard_result = sites->guard_result,
			 .result_register = sites->guard_register,
			 .stack_words = sites->stack_growth / 8,
		 });
}

static bool add_error_site(struct planner *planner, const struct api *api,
                           const struct sites *sites)
{
	const struct site *site =
		exports__is_polled(api->symbol) ? &sites->hard_error : &sites->error;

	if (!site->found)
		return false;
	if (site->on_call && planner->shadow_stacks) {
		planner->driver->omitted_error_sites++;
		return false;
	}
	add_result_site(planner, planner->driver->shared, api, SITE_ERROR, site);
	return true;
}

/* Exits come before their entry, so that no call is opened that could not be closed. */
static void plan_proven(struct planner *planner, struct probe_set *set, const struct api *api,
                        const struct sites *sites)
{
	/* A hot export's error site shows us a child that failed before it was armed. */
	bool has_error_site = (set == planner->driver->hot || planner->detail == DETAIL_TOTALS) &&
	                      add_error_site(planner, api, sites);
	bool needs_exit = planner->detail == DETAIL_TOTALS
	                          ? api->tally.is_timed
	                          : planner->detail == DETAIL_FULL ||
	                                    !(api->variant.export->flags & EXPORT_ASYNC);
	bool skips_exit = has_error_site && !needs_exit;

	if (!skips_exit)
		add_result_site(planner, set, api, SITE_EXIT, &sites->exit);
	add_entry_site(planner, set, api, skips_exit ? SITE_ENTRY_ONLY : SITE_ENTRY, sites);
}

static void plan_fallback(struct planner *planner, struct probe_set *set, const struct api *api,
                          struct sites *sites)
{
	for (int i = 0; i < sites->return_count; i++) {
		sites->exit.offset = sites->returns[i];
		add_result_site(planner, set, api, SITE_EXIT, &sites->exit);
	}
	add_entry_site(planner, set, api, sites->return_count ? SITE_ENTRY : SITE_ENTRY_BLIND,
	               sites);
	planner->driver->fallbacks++;
}

static void plan_export(struct planner *planner, struct decoder *decoder, const struct api *api,
                        const struct code *code)
{
	struct driver *driver = planner->driver;
	const struct export *export = api->variant.export;
	struct sites sites;
	bool proven = sites__prove(decoder, code, &sites);
	bool keeps_totals = planner->detail == DETAIL_TOTALS;

	if (!export || (keeps_totals && api->tally.family == NO_FAMILY && !api->tally.effect)) {
		driver->watched += add_error_site(planner, api, &sites);
		return;
	}

	bool is_rare = keeps_totals ? api->tally.family == NO_FAMILY : export->flags & EXPORT_RARE;
	struct probe_set *set = is_rare ? driver->shared : driver->hot;

	if (proven) {
		plan_proven(planner, set, api, &sites);
	} else if (sites__fall_back(decoder, code, &sites) &&
	           !(sites.entry.on_call && planner->shadow_stacks)) {
		plan_fallback(planner, set, api, &sites);
	} else {
		driver->untimed++;
		return;
	}
	driver->timed++;
}

/* Of the names for one address, the shortest stands for all. */
static int by_name_length(const void *left, const void *right)
{
	const char *a = ((const struct elf_function *)left)->name;
	const char *b = ((const struct elf_function *)right)->name;

	return (int)strnlen(a, MAX_SYMBOL_LENGTH) - (int)strnlen(b, MAX_SYMBOL_LENGTH);
}

struct driver *driver__plan(struct programs *programs, struct apis *apis, int fd, const char *path,
                            enum detail detail)
{
	AUTO(driver) *driver = g_new(struct driver, 1);

	*driver = (struct driver){
		.fd = fd,
		.path = g_strdup(path),
		.shared = probe_set__new(programs, fd),
		.hot = probe_set__new(programs, fd),
		.metered = ARRAY_OF(struct metered_site),
	};

	AUTO(elf_file) *file = elf_file__new(fd);

	if (!file)
		return NULL;

	g_autoptr(GArray) functions = elf_file__functions(file);
	g_autoptr(GHashTable) taken = integer_map_new(NULL);
	g_autoptr(GHashTable) planned = integer_map_new(NULL);
	struct planner planner = { driver, detail, elf_file__may_have_shadow_stack(file), taken };
	struct decoder *decoder = decoder__new(THIS_MACHINE);
	struct code code;

	g_array_sort(functions, by_name_length);
	FOR_EACH_ITEM(struct elf_function, function, functions) {
		if (!is_cuda_export(function) || g_hash_table_size(planned) == MAX_EXPORTS ||
		    !g_hash_table_add(planned, KEY(function->offset)))
			continue;

		const struct api *api = apis__intern(apis, function->name);

		if (api && elf_file__code(file, function, &code)) {
			programs__describe_api(programs, api, 0);
			plan_export(&planner, decoder, api, &code);
		} else {
			driver->untimed += exports__look_up(function->name).export != NULL;
		}
	}
	decoder__free(decoder);
	return driver->timed + driver->watched + driver->untimed ? g_steal_pointer(&driver) : NULL;
}

void driver__free(struct driver *driver)
{
	if (!driver)
		return;
	probe_set__free(driver->shared);
	probe_set__free(driver->hot);
	g_array_unref(driver->metered);
	close_fd(&driver->fd);
	g_free(driver->path);
	g_free(driver);
}
