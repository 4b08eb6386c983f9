#include "tests/fuzz/fuzz.h"
#include "user/symbols/python_codes.h"

/* Then comes the line table. */
struct header {
	uint8_t version, width;
	uint16_t name_size;
	int32_t first_line, instruction;
	char name[32];
};

static bool run(const uint8_t *bytes, size_t size)
{
	g_autofree struct code_piece *piece = g_new(struct code_piece, 1);
	struct locations *locations = locations__new();
	struct python_codes *codes = python_codes__new(locations);
	struct header header;

	take_bytes(&header, sizeof(header), &bytes, &size);
	*piece = (struct code_piece){ .id = 1,
		                      .minor_version = 9 + header.version % 6,
		                      .first_line = header.first_line,
		                      .line_table_size = size,
		                      .name = { header.name_size, header.width } };
	memcpy(piece->name.bytes, header.name, sizeof(header.name));
	take_bytes(piece->line_table, sizeof(piece->line_table), &bytes, &size);
	python_codes__add(codes, piece);

	const struct location_row *location = python_codes__locate(
		codes, &(struct frame_piece){ .code = 1, .instruction = header.instruction });
	bool has_line = location->line != NONE;

	g_assert_true(!has_line || location->line > 0);
	g_assert_true(!location->function || g_utf8_validate(location->function, -1, NULL));
	python_codes__free(codes);
	locations__free(locations);
	return has_line;
}

static GBytes *seed(void)
{
	const struct {
		struct header header;
		uint8_t table[16];
	} code = { { 2, 1, 4, 10, 8, "step" },
		   "\x80\x00\xd9\x04\x08\xf0\x02\x01\x05\x09\xe9\x03\xfa\xd8\x01\x02" };

	return g_bytes_new(&code, sizeof(code));
}

const struct fuzz_target python_frames = { "python_frames", seed, run, 3000 };
