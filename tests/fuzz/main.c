/* `FUZZ_TARGET=NAME fuzzer CORPUS` puts the target's seed in CORPUS. With no name it lists them. */
#include "tests/fuzz/fuzz.h"

static const struct fuzz_target *chosen;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
	const struct fuzz_target *const targets[] = FUZZ_TARGETS;
	const char *name = g_getenv("FUZZ_TARGET");

	for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
		if (!name)
			puts(targets[i]->name);
		else if (!strcmp(name, targets[i]->name))
			chosen = targets[i];
	}
	if (!chosen)
		exit(name ? EXIT_FAILURE : EXIT_SUCCESS);

	g_autoptr(GBytes) seed = chosen->seed();
	g_autofree char *path = g_build_filename((*arguments)[*count - 1], "seed", NULL);

	g_file_set_contents(path, g_bytes_get_data(seed, NULL), (gssize)g_bytes_get_size(seed),
	                    NULL);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	chosen->run(bytes, size);
	return 0;
}
