/* bare_probe LIBCUDA 1|2: the floor. Holds empty probes on the launch's sites until its input ends.
 */
#include "uprobes/sites.h"
#include "user/capture/multi_link.h"
#include "user/symbols/elf_file.h"

#include <fcntl.h>

static bool find_launch_sites(int fd, struct sites *sites)
{
	AUTO(elf_file) *file = elf_file__new(fd);
	g_autoptr(GArray) functions = elf_file__functions(file);
	struct decoder *decoder = decoder__new();
	struct code code;
	bool found = false;

	FOR_EACH_ITEM(struct elf_function, function, functions)
		if (!strcmp(function->name, "cuLaunchKernel"))
			found = elf_file__code(file, function, &code) &&
			        sites__prove(decoder, &code, sites);
	decoder__free(decoder);
	return found;
}

int main(int count, char **arguments)
{
	struct sites sites;

	if (count != 3 || !find_launch_sites(open(arguments[1], O_RDONLY), &sites))
		return EXIT_FAILURE;

	uint64_t offsets[] = { sites.entry.offset, sites.exit.offset };

	if (multi_link__create(multi_link__load_empty_program(), arguments[1], offsets, NULL,
	                       *arguments[2] - '0', 0) < 0)
		return EXIT_FAILURE;
	fputs("attached\n", stderr);
	while (getchar() != EOF)
		;
	return EXIT_SUCCESS;
}
