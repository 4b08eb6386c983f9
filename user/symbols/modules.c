#include "user/symbols/modules.h"

#include "user/symbols/demangle.h"
#include "user/symbols/source_lines.h"
#include "user/symbols/symbol_table.h"

enum {
	MAX_PLACES = 1 << 18,
};

/* Of the tables that all files together make us read. Past it we start afresh. */
#define MAX_LOADED_BYTES (UINT64_C(2) << 30)

struct module {
	struct elf_file *elf;
	struct debug_file *debug;
	Dwarf_CFI *frames;
	GArray *symbols;
	struct source_lines *lines;
	GHashTable *places; /* by offset */
};

struct modules {
	struct locations *locations;
	GHashTable *by_binary;
	uint64_t loaded_bytes;
	guint places;
	GStringChunk *kernel_names;
	GArray *kernel_symbols;
	GHashTable *kernel_locations;
};

static void place__free(struct place *place)
{
	free(place->rules);
	g_free(place);
}

static void module__free(struct module *module)
{
	g_hash_table_unref(module->places);
	source_lines__free(module->lines);
	g_clear_pointer(&module->symbols, g_array_unref);
	dwarf_cfi_end(module->frames);
	debug_file__free(module->debug);
	elf_file__free(module->elf);
	g_free(module);
}

struct modules *modules__new(struct locations *locations)
{
	struct modules *modules = g_new(struct modules, 1);

	*modules = (struct modules){ locations, integer_map_new(module__free),
		                     .kernel_names = g_string_chunk_new(1 << 16),
		                     .kernel_locations = integer_map_new(NULL) };
	return modules;
}

void modules__free(struct modules *modules)
{
	g_hash_table_unref(modules->by_binary);
	g_hash_table_unref(modules->kernel_locations);
	g_clear_pointer(&modules->kernel_symbols, g_array_unref);
	g_string_chunk_free(modules->kernel_names);
	g_free(modules);
}

static uint64_t table_bytes(struct elf_file *elf)
{
	static const char *const tables[] = { ".eh_frame", ".dyn",    ".symtab",
		                              ".strtab",   ".debug_", ".zdebug_" };
	uint64_t bytes = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		bytes += MIN(elf_file__size_of(elf, tables[i]), 4ULL * MAX_SECTION_BYTES);
	return bytes;
}

static struct module *load(struct modules *modules, const struct binary *binary)
{
	struct module *module = g_new(struct module, 1);

	*module = (struct module){ elf_file__new(binary->fd),
		                   .places = integer_map_new(place__free) };
	g_hash_table_insert(modules->by_binary, (void *)binary, module);
	if (!module->elf)
		return module;

	uint64_t frame_bytes = elf_file__size_of(module->elf, ".eh_frame");

	if (frame_bytes && frame_bytes <= MAX_SECTION_BYTES)
		module->frames = dwarf_getcfi_elf(elf_file__handle(module->elf));
	if (!elf_file__size_of(module->elf, ".debug_info"))
		module->debug = debug_file__of(binary, module->elf);

	struct elf_file *fullest = module->debug ? module->debug->elf : module->elf;

	module->symbols = elf_file__symbols(
		elf_file__size_of(fullest, ".symtab") ? fullest : module->elf, false);
	symbol_table__prepare(module->symbols);
	module->lines = source_lines__new(binary, fullest);
	modules->loaded_bytes +=
		table_bytes(module->elf) + (module->debug ? table_bytes(fullest) : 0);
	return module;
}

static struct location_row *locate(struct modules *modules, const struct binary *binary,
                                   const struct source_frame *frame, const char *symbol)
{
	g_autofree char *function = !symbol && frame->function ? demangle(frame->function) : NULL;
	g_autofree char *file =
		frame->file && frame->folder && *frame->file != '/' && *frame->folder == '/'
			? g_canonicalize_filename(frame->file, frame->folder)
			: NULL;

	return locations__intern(modules->locations,
	                         (struct location_row){ 0, symbol ?: function, binary->path,
	                                                file ?: frame->file, frame->line,
	                                                "native" });
}

static struct place *describe(struct modules *modules, const struct binary *binary,
                              struct module *module, uint64_t offset)
{
	uint64_t address = 0;
	bool is_known = module->elf && binary__address_of(binary, offset, &address);
	g_autofree char *symbol = is_known ? symbol_table__name_at(module->symbols, address) : NULL;
	g_autoptr(GArray) frames = is_known && module->lines
	                                   ? source_lines__at(module->lines, address)
	                                   : ARRAY_OF(struct source_frame);

	g_array_set_size(frames, MAX(frames->len, 1));

	struct place *place = g_malloc0(sizeof(*place) + frames->len * sizeof(void *));

	FOR_EACH_ITEM(struct source_frame, frame, frames) {
		bool is_inlined = place->count + 1 < frames->len;

		place->locations[place->count++] =
			locate(modules, binary, frame, is_inlined ? NULL : symbol);
	}
	place->runs_python = symbol && (!strcmp(symbol, "_PyEval_EvalFrameDefault") ||
	                                g_str_has_prefix(symbol, "_TAIL_CALL_"));
	if (is_known && module->frames)
		dwarf_cfi_addrframe(module->frames, address, &place->rules);
	return place;
}

const struct place *modules__place(struct modules *modules, const struct binary *binary,
                                   uint64_t offset)
{
	if (modules->places > MAX_PLACES || modules->loaded_bytes > MAX_LOADED_BYTES) {
		g_hash_table_remove_all(modules->by_binary);
		modules->places = modules->loaded_bytes = 0;
	}

	struct module *module =
		g_hash_table_lookup(modules->by_binary, binary) ?: load(modules, binary);
	struct place *place = g_hash_table_lookup(module->places, KEY(offset));

	if (!place) {
		place = describe(modules, binary, module, offset);
		g_hash_table_insert(module->places, KEY(offset), place);
		modules->places++;
	}
	return place;
}

struct location_row *modules__kernel_location(struct modules *modules, uint64_t address)
{
	struct location_row *location =
		g_hash_table_lookup(modules->kernel_locations, KEY(address));

	if (location)
		return location;
	if (!modules->kernel_symbols)
		modules->kernel_symbols = symbol_table__of_kernel(modules->kernel_names);

	g_autofree char *name = symbol_table__name_at(modules->kernel_symbols, address);

	location = locations__intern(
		modules->locations, (struct location_row){ 0, name, "[kernel]", .kind = "kernel" });
	g_hash_table_insert(modules->kernel_locations, KEY(address), location);
	return location;
}
