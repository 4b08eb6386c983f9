/* Seeded mutations of all that a traced process controls. They are for the sanitizers to judge. */
#include "bpf/records.h"
#include "tests/unit/unit.h"
#include "uprobes/getter.h"
#include "user/capture/inspection.h"
#include "user/inject/gpu_notes.h"
#include "user/model/model.h"
#include "user/symbols/call_frames.h"
#include "user/symbols/modules.h"
#include "user/symbols/python_codes.h"

#include <fcntl.h>
#include <sys/mman.h>

/* libelf 0.188 does not free a damaged section that it has read and then refused. */
const char *__lsan_default_suppressions(void)
{
	return "leak:libelf.so";
}

/* GPBPF_FUZZ=100 runs a hundred times as many. */
static int rounds(int usual)
{
	return usual * (int)strtol(g_getenv("GPBPF_FUZZ") ?: "1", NULL, 10);
}

static void scramble(GRand *chance, void *bytes, size_t size, int times)
{
	static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff };

	while (times--)
		((uint8_t *)bytes)[g_rand_int(chance) % size] =
			g_rand_boolean(chance) ? edges[g_rand_int(chance) % sizeof(edges)]
					       : g_rand_int(chance);
}

TEST(hostile, code_has_its_sites_within_it)
{
	static const char stub[] = "\x83\x3d\0\0\0\0\x01\x74\x15\x55\xff\x15\0\0\0\0\x85\xc0\x75"
				   "\x02\x5d\xc3\xe8\0\0\0\0\x5d\xc3\x90\xb8\x04\0\0\0\xc3";
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	struct decoder *decoder = decoder__new();
	int proved = 0;

	for (int round = 0; round < rounds(3000); round++) {
		g_autofree uint8_t *bytes = g_memdup2(stub, sizeof(stub) - 1);
		struct code code = { bytes, sizeof(stub) - 1, 0x1000 };
		struct sites sites;

		scramble(chance, bytes, code.size, round % 5);
		getter__field(decoder, &code);
		if (sites__prove(decoder, &code, &sites)) {
			g_assert_cmpuint(sites.entry.offset, !=, sites.exit.offset);
			g_assert_cmpuint(sites.exit.offset - code.offset, <, code.size);
			proved++;
		}
		if (sites__fall_back(decoder, &code, &sites))
			g_assert_cmpuint(sites.entry.offset - code.offset, <, code.size);
	}
	g_assert_cmpint(proved, >, 600);
	decoder__free(decoder);
}

TEST(hostile, python_code_gives_valid_text)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(2);
	g_autofree struct code_piece *piece = g_new(struct code_piece, 1);
	struct locations *locations = locations__new();
	struct python_codes *codes = python_codes__new(locations);

	for (int round = 0; round < rounds(3000); round++) {
		*piece = (struct code_piece){ .id = 1,
			                      .minor_version = 9 + round % 4,
			                      .first_line = (int)g_rand_int(chance),
			                      .line_table_size = round % 200,
			                      .name = { g_rand_int(chance) % 2000,
			                                1 << round % 4 } };
		scramble(chance, piece->name.bytes, 64, 64);
		scramble(chance, piece->line_table, 200, 400);
		python_codes__add(codes, piece);

		const struct location_row *location = python_codes__locate(
			codes,
			&(struct frame_piece){ .code = 1,
		                               .instruction = g_rand_int_range(chance, -9, 999) });

		g_assert_true(location->line == NONE || location->line > 0);
		g_assert_true(!location->function || g_utf8_validate(location->function, -1, NULL));
	}
	python_codes__free(codes);
	locations__free(locations);
}

static void unwind_everywhere(const struct binary *binary, const GArray *functions, GRand *chance)
{
	struct locations *locations = locations__new();
	struct modules *modules = modules__new(locations);
	g_autofree struct page_piece *page = g_new0(struct page_piece, 1);

	scramble(chance, page->bytes, sizeof(page->bytes), 1000);
	FOR_EACH_ITEM(struct elf_function, function, functions) {
		const struct place *place =
			modules__place(modules, binary, function->offset + g_rand_int(chance) % 64);
		struct frame_state state = { .registers[REGISTER_STACK_POINTER] =
			                             g_rand_int(chance) % 5000 };

		g_assert_cmpuint(place->count, >, 0);
		frame_state__unwind(&state, place->rules, (struct stack_memory){ page, 1 });
	}
	modules__free(modules);
	locations__free(locations);
}

TEST(hostile, a_damaged_library_can_be_inspected_and_unwound)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(3);
	g_autofree char *path = g_test_build_filename(G_TEST_BUILT, "libgpbpf-nvtx.so", NULL);
	g_autofree char *contents = NULL;
	AUTO_CLOSE int original = open(path, O_RDONLY | O_CLOEXEC);
	AUTO(elf_file) *elf = elf_file__new(original);
	g_autoptr(GArray) functions = elf_file__functions(elf);
	gsize size;

	g_assert_true(g_file_get_contents(path, &contents, &size, NULL));
	for (int round = 0; round < rounds(300); round++) {
		g_autofree char *damaged = g_memdup2(contents, size);
		AUTO_CLOSE int fd = memfd_create("damaged", MFD_CLOEXEC);

		scramble(chance, damaged, size, round % 300);
		g_assert_cmpint(write(fd, damaged, size), ==, size);

		AUTO(inspection) *inspection =
			inspection__new(fd, &(struct interests){ .nvtx_shim = true }, 0);

		g_assert_true(round || inspection->hooks->len == 1);
		unwind_everywhere(&(struct binary){ fd, -1, "/damaged", elf_file__segments(elf) },
		                  functions, chance);
	}
}

TEST(hostile, gpu_notes_stay_within_their_batch)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(4);
	struct apis *apis = apis__new();
	const struct api *api =
		apis__add(apis, "notes", exports__of_libraries("gpbpf_gpu_notes_v1"));
	struct writer *writer = writer__new();
	struct model *model =
		model__new(writer, apis, (struct model_options){ .expects_gpu_times = true });
	const struct gpu_note notes[] = { { GPU_NOTE_NAME, .bytes = 3 },
		                          { 'k' },
		                          { GPU_NOTE_CALL, .start_ns = 5 },
		                          { GPU_NOTE_KERNEL, .start_ns = 5, .end_ns = 9 } };

	model__start(model, 1);
	for (int round = 0; round < rounds(3000); round++) {
		size_t size = round % (sizeof(notes) + 1),
		       total = sizeof(struct call_record) + sizeof(struct blob) + size;
		g_autofree struct call_record *record = g_malloc0(total);
		struct blob *blob = (void *)(record + 1);

		record->header = (struct record_header){ RECORD_LIBRARY_CALL, .api = api->id,
			                                 .pid = getpid(), .tid = getpid() };
		blob->size = size;
		scramble(chance, memcpy(blob->bytes, notes, size), size, size ? round % 7 : 0);
		model__take(model, record, total);
	}
	model__stop(model, 100, false);
	g_assert_cmpint(writer__next_id(writer, TABLE_NAME), >, 2);
	model__free(model);
	writer__free(writer);
	apis__free(apis);
}
