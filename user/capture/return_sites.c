#include "user/capture/return_sites.h"

#include "user/symbols/elf_file.h"

enum {
	MAX_SITES = 1024,
	MAX_INSTRUCTION_BYTES = 16,
};

struct return_sites {
	struct programs *programs;
	struct coverage *coverage;
	struct address_spaces *spaces;
	GHashTable *sets; /* by process and address; NULL where no probe can go */
};

struct return_sites *return_sites__new(struct programs *programs, struct coverage *coverage,
                                       struct address_spaces *spaces)
{
	struct return_sites sites = { programs, coverage, spaces,
		                      integer_map_new(probe_set__free) };

	return g_memdup2(&sites, sizeof(sites));
}

void return_sites__free(struct return_sites *sites)
{
	if (!sites)
		return;
	g_hash_table_unref(sites->sets);
	g_free(sites);
}

static bool can_be_probed(const struct binary *binary, uint64_t offset)
{
	uint8_t bytes[MAX_INSTRUCTION_BYTES];
	ssize_t size = pread(binary->fd, bytes, sizeof(bytes), (off_t)offset);
	struct decoder *decoder = decoder__new(THIS_MACHINE);
	struct instruction instruction;
	bool is_valid = decoder__read(decoder, &(struct code){ bytes, MAX(size, 0), offset },
	                              offset, &instruction);

	decoder__free(decoder);
	return is_valid && !instruction.unprobeable &&
	       (instruction.flow != FLOW_CALL || !kernel_offers_shadow_stacks());
}

/* The process chooses the address, so the probe must be in that process alone. */
void return_sites__note_entry(struct return_sites *sites, const struct call_record *entry)
{
	uint64_t address = entry->slots[SLOT_OTHER];
	pid_t pid = (pid_t)entry->header.pid;
	void *key = KEY(hash_words((uint64_t[]){ pid, address }, 2));
	struct probe_set *set = NULL;
	struct mapping mapping;

	if (g_hash_table_contains(sites->sets, key) ||
	    g_hash_table_size(sites->sets) == MAX_SITES ||
	    !address_spaces__find(sites->spaces, pid, (int64_t)entry->start_ns, address, &mapping))
		return;

	uint64_t offset = address - mapping.start + mapping.offset;

	if (mapping.binary && can_be_probed(mapping.binary, offset)) {
		set = probe_set__new(sites->programs, mapping.binary->fd);
		probe_set__add(set, offset,
		               (union site_cookie){ .api = entry->header.api,
		                                    .role = SITE_EXIT,
		                                    .stack_words = RETURN_ADDRESS_BYTES / 8 });
		coverage__add_private_set(sites->coverage, pid, set);
	}
	g_hash_table_insert(sites->sets, key, set);
}
