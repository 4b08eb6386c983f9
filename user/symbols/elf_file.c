#include "user/symbols/elf_file.h"

#include "user/base/procfs.h"

#include <fcntl.h>

#ifdef __aarch64__
#define THIS_ELF_MACHINE EM_AARCH64
#else
#define THIS_ELF_MACHINE EM_X86_64
#endif

enum {
	MAX_FUNCTION_BYTES = 1 << 20,
	MAX_HEADERS = 4096,
	MAX_EXPORT_TABLE_BYTES = 8 << 20,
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
	       header.e_machine == THIS_ELF_MACHINE && header.e_phnum < MAX_HEADERS &&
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

static bool offset_of(struct elf_file *file, uint64_t address, uint32_t flags, uint64_t *offset)
{
	FOR_EACH_ITEM(GElf_Phdr, segment, file->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & flags &&
		    address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}

Elf *elf_file__handle(struct elf_file *file)
{
	return file->elf;
}

static uint64_t uncompressed_size(struct elf_file *file, const GElf_Shdr *header, const char *name)
{
	Elf64_Chdr compressed = { 0 };
	uint64_t big_endian = 0;

	if (header->sh_flags & SHF_COMPRESSED &&
	    pread(file->fd, &compressed, sizeof(compressed), (off_t)header->sh_offset) > 0)
		return MAX(compressed.ch_size, header->sh_size);
	if (g_str_has_prefix(name, ".zdebug") &&
	    pread(file->fd, &big_endian, sizeof(big_endian), (off_t)(header->sh_offset + 4)) > 0)
		return MAX(GUINT64_FROM_BE(big_endian), header->sh_size);
	return header->sh_type == SHT_NOBITS ? 0 : header->sh_size;
}

uint64_t elf_file__size_of(struct elf_file *file, const char *prefix)
{
	uint64_t total = 0;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names) || !section_data(elf_getscn(file->elf, names)))
		return 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = gelf_getshdr(section, &header)
		                           ? elf_strptr(file->elf, names, header.sh_name)
		                           : NULL;
		uint64_t size = name && g_str_has_prefix(name, prefix)
		                        ? uncompressed_size(file, &header, name)
		                        : 0;

		total += MIN(size, UINT64_MAX / MAX_HEADERS / 2);
	}
	return total;
}

GArray *elf_file__segments(struct elf_file *file)
{
	return file->segments;
}

bool elf_file__read(struct elf_file *file, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset;

	return offset_of(file, address, PF_R, &offset) &&
	       pread(file->fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

GArray *elf_file__symbols(struct elf_file *file, bool exported_only)
{
	GArray *symbols = ARRAY_OF(struct elf_symbol);
	struct linked_section table;
	GElf_Sym entry;

	/* The full table has the exports too. */
	if ((exported_only || !find_section(file, SHT_SYMTAB, &table)) &&
	    !find_section(file, SHT_DYNSYM, &table))
		return symbols;
	for (int i = 0; gelf_getsym(table.entries, i, &entry); i++) {
		struct elf_symbol symbol = { string_at(&table, entry.st_name), entry.st_value,
			                     entry.st_size, GELF_ST_TYPE(entry.st_info) == STT_FUNC,
			                     GELF_ST_BIND(entry.st_info) != STB_LOCAL };

		if (entry.st_shndx != SHN_UNDEF &&
		    (symbol.is_function || GELF_ST_TYPE(entry.st_info) == STT_OBJECT))
			g_array_append_val(symbols, symbol);
	}
	return symbols;
}

bool elf_file__function(struct elf_file *file, const struct elf_symbol *symbol,
                        struct elf_function *function)
{
	*function = (struct elf_function){ symbol->name, .size = symbol->size };
	return symbol->is_function && offset_of(file, symbol->address, PF_X, &function->offset);
}

/* Any user can have a service read a file, by calling it libcuda.so.1.  */
static bool has_few_exports(struct elf_file *file)
{
	GElf_Shdr header, strings;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM)
			return gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings) &&
			       MAX(header.sh_size, strings.sh_size) <= MAX_EXPORT_TABLE_BYTES;
	return false;
}

GArray *elf_file__functions(struct elf_file *file)
{
	g_autoptr(GArray) symbols =
		has_few_exports(file) ? elf_file__symbols(file, true) : ARRAY_OF(struct elf_symbol);
	GArray *functions = ARRAY_OF(struct elf_function);
	struct elf_function function;

	FOR_EACH_ITEM(struct elf_symbol, symbol, symbols)
		if (elf_file__function(file, symbol, &function))
			g_array_append_val(functions, function);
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

	return gelf_getehdr(file->elf, &header) && offset_of(file, header.e_entry, PF_X, &offset)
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

bool kernel_offers_shadow_stacks(void)
{
	AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	g_autofree char *first_cpu = fd < 0 ? NULL : read_to_end(fd, 8192, NULL);

	return first_cpu && strstr(first_cpu, " user_shstk");
}

/* The loader turns them on only in processes whose files all allow them. */
bool elf_file__may_have_shadow_stack(struct elf_file *file)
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
			       property.features & GNU_PROPERTY_X86_FEATURE_1_SHSTK &&
			       kernel_offers_shadow_stacks();
	return false;
}
