#include "tests/fuzz/fuzz.h"
#include "user/capture/inspection.h"
#include "user/symbols/call_frames.h"
#include "user/symbols/elf_file.h"
#include "user/symbols/modules.h"

#include <sys/mman.h>

/* libelf 0.188 does not free a damaged section that it has read and then refused. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

static void unwind_everywhere(const struct binary *binary, const GArray *functions,
                              const struct page_piece *page)
{
	struct locations *locations = locations__new();
	struct modules *modules = modules__new(locations);

	FOR_EACH_ITEM(struct elf_function, function, functions) {
		const struct place *place =
			modules__place(modules, binary, function->offset + function->size / 2);
		struct frame_state state = { .registers[REGISTER_STACK_POINTER] =
			                             function->offset % 5000 };

		g_assert_cmpuint(place->count, >, 0);
		frame_state__unwind(&state, place->rules, (struct stack_memory){ page, 1 });
	}
	modules__free(modules);
	locations__free(locations);
}

static bool run(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("damaged", MFD_CLOEXEC);
	g_autofree struct page_piece *page = g_new0(struct page_piece, 1);

	g_assert_cmpint(write(fd, bytes, size), ==, size);
	take_bytes(page->bytes, sizeof(page->bytes), &bytes, &size);

	AUTO(inspection) *inspection =
		inspection__new(fd, &(struct interests){ .nvtx_shim = true }, 0);
	AUTO(elf_file) *elf = elf_file__new(fd);
	g_autoptr(GArray) functions = elf ? elf_file__functions(elf) : NULL;

	if (elf)
		unwind_everywhere(&(struct binary){ fd, -1, "/damaged", elf_file__segments(elf) },
		                  functions, page);
	return inspection->hooks->len;
}

static GBytes *seed(void)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *path = g_canonicalize_filename("../libgpbpf-nvtx.so", program);
	char *contents;
	gsize size;

	g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
	return g_bytes_new_take(contents, size);
}

const struct fuzz_target elf_files = { "elf_files", seed, run, 300 };
