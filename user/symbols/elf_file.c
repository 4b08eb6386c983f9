#include "user/symbols/elf_file.h"

#include <gelf.h>

enum {
	MAX_SECTION_BYTES = 256 << 20, /* PyTorch's largest symbol table is a quarter of this */
	MAX_FUNCTION_BYTES = 1 << 20,
	MAX_HEADERS = 4096,
};

struct elf_file {
	int fd;
	Elf *elf;
	GArray *segments; /* of GElf_Phdr */
	uint8_t *code;
};

/* libelf allocates by these counts before it checks them against much. */
static bool has_sane_header(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	       header.e_machine == EM_X86_64 && header.e_phnum < MAX_HEADERS &&
	       header.e_shnum < MAX_HEADERS && (header.e_shnum || !header.e_shoff);
}

struct elf_file *elf_file__new(int fd)
{
	elf_version(EV_CURRENT);

	Elf *elf = has_sane_header(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	GElf_Phdr segment;

	if (!elf)
		return NULL;

	struct elf_file *file = g_new(struct elf_file, 1);

	*file = (struct elf_file){ .fd = fd, .elf = elf, .segments = ARRAY_OF(GElf_Phdr) };
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
		g_array_append_val(file->segments, segment);
	return file;
}

void elf_file__free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	g_array_unref(file->segments);
	g_free(file->code);
	g_free(file);
}

static Elf_Data *section_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!section || !gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_BYTES)
		return NULL;
	return elf_getdata(section, NULL);
}

/* The first section of a type, and the strings that it refers to. */
struct linked_section {
	Elf_Data *entries;
	Elf_Data *strings;
};

static bool find_section(struct elf_file *file, GElf_Word type, struct linked_section *found)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		found->entries = section_data(section);
		found->strings = section_data(elf_getscn(file->elf, header.sh_link));
		return found->entries && found->strings && found->strings->d_buf &&
		       found->strings->d_size &&
		       !((const char *)found->strings->d_buf)[found->strings->d_size - 1];
	}
	return false;
}

static const char *string_at(const struct linked_section *section, uint64_t offset)
{
	return offset < section->strings->d_size ? (const char *)section->strings->d_buf + offset
	                                         : "";
}

static bool code_offset(struct elf_file *file, uint64_t address, uint64_t *offset)
{
	FOR_EACH_ITEM(GElf_Phdr, segment, file->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}

static void add_functions(struct elf_file *file, GElf_Word table_type, GArray *functions)
{
	struct linked_section table;
	GElf_Sym symbol;

	if (!find_section(file, table_type, &table))
		return;
	for (int i = 0; gelf_getsym(table.entries, i, &symbol); i++) {
		struct elf_function function = {
			.name = string_at(&table, symbol.st_name),
			.size = symbol.st_size,
		};

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
		    code_offset(file, symbol.st_value, &function.offset))
			g_array_append_val(functions, function);
	}
}

GArray *elf_file__functions(struct elf_file *file, bool exported_only)
{
	GArray *functions = ARRAY_OF(struct elf_function);

	add_functions(file, SHT_DYNSYM, functions);
	if (!exported_only)
		add_functions(file, SHT_SYMTAB, functions);
	return functions;
}

bool elf_file__code(struct elf_file *file, const struct elf_function *function, struct code *code)
{
	if (!function->size || function->size > MAX_FUNCTION_BYTES)
		return false;
	file->code = g_realloc(file->code, function->size);
	*code = (struct code){ file->code, function->size, function->offset };
	return pread(file->fd, file->code, code->size, (off_t)code->offset) == (ssize_t)code->size;
}

uint64_t elf_file__entry_offset(struct elf_file *file)
{
	GElf_Ehdr header;
	uint64_t offset;

	return gelf_getehdr(file->elf, &header) && code_offset(file, header.e_entry, &offset)
	               ? offset
	               : 0;
}

const char *elf_file__run_path(struct elf_file *file)
{
	struct linked_section dynamic;
	GElf_Dyn entry;

	if (!find_section(file, SHT_DYNAMIC, &dynamic))
		return NULL;
	for (int i = 0; gelf_getdyn(dynamic.entries, i, &entry); i++)
		if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
			return string_at(&dynamic, entry.d_un.d_val);
	return NULL;
}

bool elf_file__allows_shadow_stack(struct elf_file *file)
{
	/* Properties are sorted by type, so this one comes first if it is there. */
	struct {
		Elf64_Nhdr note;
		char owner[4];
		uint32_t type, size, features;
	} property;

	FOR_EACH_ITEM(GElf_Phdr, segment, file->segments)
		if (segment->p_type == PT_GNU_PROPERTY &&
		    pread(file->fd, &property, sizeof(property), (off_t)segment->p_offset) ==
		            sizeof(property))
			return property.type == GNU_PROPERTY_X86_FEATURE_1_AND &&
			       property.features & GNU_PROPERTY_X86_FEATURE_1_SHSTK;
	return false;
}
