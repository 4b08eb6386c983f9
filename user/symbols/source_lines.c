#include "user/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

enum {
	MAX_RANGES = 1 << 22,
	MAX_NESTING = 128,
};

/* The addresses that a unit, or a function in it, covers. */
struct range {
	uint64_t start, end;
	Dwarf_Off entry;
};

struct source_lines {
	Dwarf *dwarf;
	struct debug_file *shared_file;
	Dwarf *shared;
	GArray *units;         /* compilers need not write .debug_aranges, so we make our own */
	GHashTable *functions; /* ranges, by their unit, made when first needed */
};

static void add_ranges(GArray *ranges, Dwarf_Die *entry)
{
	struct range range = { .entry = dwarf_dieoffset(entry) };
	Dwarf_Addr base;

	/* What the linker has dropped starts at 0. */
	for (ptrdiff_t next = 0;
	     ranges->len < MAX_RANGES &&
	     (next = dwarf_ranges(entry, next, &base, &range.start, &range.end)) > 0;)
		if (range.start && range.start < range.end)
			g_array_append_val(ranges, range);
}

static int by_start(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static int against_address(const void *address, const void *element)
{
	const struct range *range = element;

	return *(const uint64_t *)address < range->start ? -1
	                                                 : *(const uint64_t *)address >= range->end;
}

static bool find_entry(struct source_lines *lines, const GArray *ranges, uint64_t address,
                       Dwarf_Die *entry)
{
	const struct range *range = ranges->len ? bsearch(&address, ranges->data, ranges->len,
	                                                  sizeof(*range), against_address)
	                                        : NULL;

	return range && dwarf_offdie(lines->dwarf, range->entry, entry);
}

/* libdw 0.188 trusts that a table of strings ends. It has uncompressed them by now. */
static bool has_endless_strings(Elf *elf)
{
	GElf_Shdr header;
	size_t names;

	for (Elf_Scn *section = NULL;
	     !elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
		                           ? elf_strptr(elf, names, header.sh_name)
		                           : NULL;
		bool has_strings =
			name && strstr(name, "debug_") &&
			(g_str_has_suffix(name, "_str") || g_str_has_suffix(name, "_str.dwo"));
		const Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;

		if (data && data->d_buf && data->d_size &&
		    ((const char *)data->d_buf)[data->d_size - 1])
			return true;
	}
	return false;
}

static Dwarf *open_dwarf(struct elf_file *elf)
{
	uint64_t size = elf_file__size_of(elf, ".debug_") + elf_file__size_of(elf, ".zdebug_");
	Dwarf *dwarf = size && size <= 4ULL * MAX_SECTION_BYTES
	                       ? dwarf_begin_elf(elf_file__handle(elf), DWARF_C_READ, NULL)
	                       : NULL;

	if (dwarf && has_endless_strings(elf_file__handle(elf)))
		g_clear_pointer(&dwarf, dwarf_end);
	return dwarf;
}

/* Left to itself, libdw would open any path that the file names, and in our root. */
static bool supply_shared_entries(struct source_lines *lines, const struct binary *binary)
{
	const char *path;
	const void *build_id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, &path, &build_id);

	if (size <= 0)
		return !size;
	lines->shared_file = debug_file__shared(binary, path, build_id, size);
	lines->shared = lines->shared_file ? open_dwarf(lines->shared_file->elf) : NULL;
	if (!lines->shared || dwelf_dwarf_gnu_debugaltlink(lines->shared, &path, &build_id))
		return false;
	dwarf_setalt(lines->dwarf, lines->shared);
	return true;
}

struct source_lines *source_lines__new(const struct binary *binary, struct elf_file *elf)
{
	AUTO(source_lines) *lines = g_new(struct source_lines, 1);
	Dwarf_Die unit;
	uint8_t type;

	*lines = (struct source_lines){ open_dwarf(elf), .units = ARRAY_OF(struct range),
		                        .functions = integer_map_new(g_array_unref) };
	if (!lines->dwarf || !supply_shared_entries(lines, binary))
		return NULL;
	/* A split unit is another path that libdw would open. */
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(lines->dwarf, at, &at, NULL, &type, &unit, NULL);)
		if (type == DW_UT_compile)
			add_ranges(lines->units, &unit);
	g_array_sort(lines->units, by_start);
	return g_steal_pointer(&lines);
}

void source_lines__free(struct source_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	dwarf_end(lines->shared);
	debug_file__free(lines->shared_file);
	g_array_unref(lines->units);
	g_hash_table_unref(lines->functions);
	g_free(lines);
}

static int note_function(Dwarf_Die *function, void *ranges)
{
	add_ranges(ranges, function);
	return DWARF_CB_OK;
}

static const GArray *functions_of(struct source_lines *lines, Dwarf_Die *unit)
{
	GArray *ranges = g_hash_table_lookup(lines->functions, KEY(dwarf_dieoffset(unit)));

	if (!ranges) {
		ranges = ARRAY_OF(struct range);
		dwarf_getfuncs(unit, note_function, ranges, 0);
		g_array_sort(ranges, by_start);
		g_hash_table_insert(lines->functions, KEY(dwarf_dieoffset(unit)), ranges);
	}
	return ranges;
}

static const char *text_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
	return number;
}

static bool descend(Dwarf_Die *scope, uint64_t address)
{
	for (int end = dwarf_child(scope, scope); !end; end = dwarf_siblingof(scope, scope))
		if (dwarf_haspc(scope, address) > 0)
			return true;
	return false;
}

GArray *source_lines__at(struct source_lines *lines, uint64_t address)
{
	GArray *frames = ARRAY_OF(struct source_frame);
	struct source_frame frame = { 0 };
	Dwarf_Files *files = NULL;
	Dwarf_Die unit, scope;

	if (!find_entry(lines, lines->units, address, &unit))
		return frames;
	frame.folder = text_of(&unit, DW_AT_comp_dir);
	dwarf_getsrcfiles(&unit, &files, NULL);

	bool is_inside = find_entry(lines, functions_of(lines, &unit), address, &scope);

	for (int depth = 0; is_inside && depth < MAX_NESTING;
	     depth++, is_inside = descend(&scope, address)) {
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
			frame.file = dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL,
			                           NULL);
			frame.line = (int)number_of(&scope, DW_AT_call_line);
			g_array_prepend_val(frames, frame);
		} else if (depth) {
			continue;
		}
		frame.function = text_of(&scope, DW_AT_linkage_name) ?: text_of(&scope, DW_AT_name);
	}

	Dwarf_Line *line = dwarf_getsrc_die(&unit, address);

	frame.file = dwarf_linesrc(line, NULL, NULL);
	if (dwarf_lineno(line, &frame.line))
		frame.line = 0;
	return g_array_prepend_val(frames, frame);
}
