#include "user/symbols/symbol_table.h"

#include "user/symbols/demangle.h"

enum {
	MAX_KERNEL_FUNCTION_BYTES = 1 << 18
};

/* Of several names, people know the public one: `read`, not `__libc_read`. */
static int compare_symbols(const void *left, const void *right)
{
	const struct elf_symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return b->is_global - a->is_global
	               ?: (int)strspn(a->name, "_") - (int)strspn(b->name, "_")
	               ?: (int)strnlen(a->name, 256) - (int)strnlen(b->name, 256);
}

void symbol_table__prepare(GArray *symbols)
{
	struct elf_symbol *all = (struct elf_symbol *)(void *)symbols->data;
	guint kept = 0;

	g_array_sort(symbols, compare_symbols);
	FOR_EACH_ITEM(struct elf_symbol, symbol, symbols)
		if (symbol->is_function && symbol->size &&
		    (!kept || all[kept - 1].address != symbol->address))
			all[kept++] = *symbol;
	g_array_set_size(symbols, kept);
}

char *symbol_table__name_at(const GArray *symbols, uint64_t address)
{
	guint low = 0, high = symbols->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (g_array_index(symbols, struct elf_symbol, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}

	const struct elf_symbol *symbol =
		low ? &g_array_index(symbols, struct elf_symbol, low - 1) : NULL;

	if (!symbol || address - symbol->address >= symbol->size || !*symbol->name)
		return NULL;

	g_autofree char *name = g_strndup(symbol->name, 1 + strcspn(symbol->name + 1, ".@"));

	return demangle(name);
}

GArray *symbol_table__of_kernel(GStringChunk *names)
{
	g_autoptr(FILE) listing = fopen("/proc/kallsyms", "re");
	GArray *symbols = ARRAY_OF(struct elf_symbol);
	char line[1024], *rest;

	while (listing && fgets(line, sizeof(line), listing)) {
		struct elf_symbol symbol = { .address = strtoull(line, &rest, 16),
			                     .size = MAX_KERNEL_FUNCTION_BYTES,
			                     .is_function = true };

		if (!symbol.address || strlen(rest) < 4 || !strchr("tTwW", rest[1]) ||
		    g_str_has_prefix(rest + 3, "__pfx_"))
			continue;
		symbol.name = g_string_chunk_insert_len(names, rest + 3,
		                                        (gssize)strcspn(rest + 3, "\t\n"));
		g_array_append_val(symbols, symbol);
	}
	symbol_table__prepare(symbols);
	return symbols;
}
