#include "user/capture/inspection.h"

#include "uprobes/getter.h"

enum {
	MAX_HOOKS = 256
};

struct inspector {
	struct inspection *inspection;
	struct elf_file *elf;
	struct decoder *decoder;
	GHashTable *taken; /* addresses */
	bool shadow_stacks;
};

static bool is_wanted(const struct export *export, const struct interests *interests)
{
	switch (export->operation) {
	case OP_NCCL:
		return interests->nccl;
	case OP_GPU_NOTES:
		return interests->gpu_times;
	case OP_NVTX_SHIM:
		return interests->nvtx_shim;
	default:
		/* These would call the shim, and be seen twice. */
		return interests->nvtx && !interests->nvtx_shim;
	}
}

static bool read_code(struct inspector *inspector, const struct elf_symbol *symbol,
                      struct code *code)
{
	struct elf_function function;

	return elf_file__function(inspector->elf, symbol, &function) &&
	       elf_file__code(inspector->elf, &function, code);
}

/* Only what the user has named may be single-stepped. */
static bool add_hook(struct inspector *inspector, const struct elf_symbol *symbol,
                     const struct export *export)
{
	struct inspection *inspection = inspector->inspection;
	struct hook hook = { export };
	struct code code;

	if (!g_hash_table_add(inspector->taken, KEY(symbol->address)))
		return true;
	if (inspection->hooks->len == MAX_HOOKS || !read_code(inspector, symbol, &code) ||
	    !sites__fall_back(inspector->decoder, &code, &hook.sites) ||
	    (hook.sites.entry.on_call && inspector->shadow_stacks) ||
	    (export != &probed_by_name && hook.sites.entry.is_stepped)) {
		inspection->passed_over++;
		return false;
	}
	if (export != &probed_by_name)
		hook.sites.return_count = 0;
	hook.symbol = g_strdup(symbol->name);
	g_array_append_val(inspection->hooks, hook);
	return true;
}

static void add_named_hooks(struct inspector *inspector, const GArray *symbols,
                            const struct interests *interests, uint64_t probes)
{
	for (guint i = 0; probes && i < interests->probes->len; i++) {
		const char *name = g_array_index(interests->probes, struct named_probe, i).symbol;

		FOR_EACH_ITEM(struct elf_symbol, symbol, symbols)
			if (probes >> i & 1 && symbol->is_function &&
			    g_str_has_prefix(symbol->name, name) &&
			    strchr("@", symbol->name[strlen(name)]) &&
			    add_hook(inspector, symbol, &probed_by_name))
				inspector->inspection->found_probes |= UINT64_C(1) << i;
	}
}

/* A communicator is private to NCCL, so the place of its rank is read off NCCL's own code. */
static void learn_rank_field(struct inspector *inspector, const struct elf_symbol *getter)
{
	struct code code;
	uint32_t field =
		read_code(inspector, getter, &code) ? getter__field(inspector->decoder, &code) : 0;

	FOR_EACH_ITEM(struct hook, hook, inspector->inspection->hooks)
		if (hook->export->operation == OP_NCCL)
			hook->subject_field = field;
}

static void hook__clear(void *hook)
{
	g_free(((struct hook *)hook)->symbol);
}

struct inspection *inspection__new(int fd, const struct interests *interests, uint64_t probes)
{
	struct inspection *inspection = g_new0(struct inspection, 1);
	AUTO(elf_file) *elf = elf_file__new(fd);

	inspection->hooks = ARRAY_OF(struct hook);
	g_array_set_clear_func(inspection->hooks, hook__clear);
	if (!elf)
		return inspection;

	g_autoptr(GArray) symbols = elf_file__symbols(elf, false);
	g_autoptr(GHashTable) taken = integer_map_new(NULL);
	struct inspector inspector = { inspection, elf, decoder__new(THIS_MACHINE), taken,
		                       elf_file__may_have_shadow_stack(elf) };
	const struct elf_symbol *rank_getter = NULL;

	inspection->has_python = python_layout__find(elf, symbols, &inspection->python);
	add_named_hooks(&inspector, symbols, interests, probes);
	FOR_EACH_ITEM(struct elf_symbol, symbol, symbols) {
		const struct export *export = exports__of_libraries(symbol->name);

		if (export && is_wanted(export, interests))
			add_hook(&inspector, symbol, export);
		else if (!strcmp(symbol->name, "ncclCommUserRank"))
			rank_getter = symbol;
	}
	if (rank_getter)
		learn_rank_field(&inspector, rank_getter);
	decoder__free(inspector.decoder);
	return inspection;
}

void inspection__free(struct inspection *inspection)
{
	if (!inspection)
		return;
	g_array_unref(inspection->hooks);
	g_free(inspection);
}
