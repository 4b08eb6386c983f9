#include "user/symbols/python_codes.h"

enum {
	MAX_KEPT_BYTES = 64 << 20,
	NO_LINE_DELTA = -128,
	/* The forms of an entry in the tables of 3.11 and later. */
	FORM_ONE_LINE = 10,
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NONE = 15,
};

struct code {
	uint32_t minor_version;
	int64_t first_line;
	char *name, *file;
	int32_t last_instruction;
	struct location_row *last_location;
	size_t size;
	uint8_t table[];
};

struct python_codes {
	struct locations *locations;
	GHashTable *by_id;
	size_t kept_bytes;
};

static void code__free(struct code *code)
{
	g_free(code->name);
	g_free(code->file);
	g_free(code);
}

struct python_codes *python_codes__new(struct locations *locations)
{
	return g_memdup2(&(struct python_codes){ locations, integer_map_new(code__free) },
	                 sizeof(struct python_codes));
}

void python_codes__free(struct python_codes *codes)
{
	g_hash_table_unref(codes->by_id);
	g_free(codes);
}

static char *decode(const struct python_string *string)
{
	if (string->width != 1 && string->width != 2 && string->width != 4)
		return NULL;

	GString *text = g_string_new(NULL);

	for (uint32_t at = 0; at + string->width <= MIN(string->size, PYTHON_STRING_BYTES);
	     at += string->width) {
		gunichar character = 0;

		memcpy(&character, string->bytes + at, string->width);
		g_string_append_unichar(text, g_unichar_validate(character) ? character : 0xfffd);
	}
	return g_string_free(text, false);
}

bool python_codes__add(struct python_codes *codes, const struct code_piece *piece)
{
	size_t size = MIN(piece->line_table_size, PYTHON_LINE_TABLE_BYTES);
	struct code *code = g_malloc(sizeof(*code) + size);
	bool has_room = codes->kept_bytes < MAX_KEPT_BYTES;

	if (!has_room) {
		g_hash_table_remove_all(codes->by_id);
		codes->kept_bytes = 0;
	}
	*code = (struct code){ piece->minor_version, piece->first_line, decode(&piece->name),
		               decode(&piece->file), .size = size };
	memcpy(code->table, piece->line_table, size);
	codes->kept_bytes +=
		2 * sizeof(*code) + size + strlen(code->name ?: "") + strlen(code->file ?: "");
	g_hash_table_insert(codes->by_id, KEY(piece->id), code);
	return has_room;
}

/* Pairs of steps in the instructions and the line. In 3.9 a line's step comes after its pair. */
static int64_t line_from_pairs(const struct code *code, int64_t instruction)
{
	int64_t line = code->first_line, end = 0;

	for (size_t i = 0; i + 1 < code->size; i += 2) {
		int delta = code->table[i + 1] - (code->table[i + 1] & 0x80) * 2;
		bool has_line = code->minor_version == 9 || delta != NO_LINE_DELTA;

		end += code->table[i];
		if (code->minor_version == 9 && end > instruction)
			return line;
		line += has_line ? delta : 0;
		if (end > instruction)
			return has_line ? line : NONE;
	}
	return code->minor_version == 9 && code->size < PYTHON_LINE_TABLE_BYTES ? line : NONE;
}

/* Six bits to a byte, the lowest first, and the sign in the lowest bit. */
static int64_t read_delta(const struct code *code, size_t at)
{
	int64_t value = 0;

	for (int shift = 0; at < code->size && shift < 32; at++, shift += 6) {
		value |= (int64_t)(code->table[at] & 0x3f) << shift;
		if (!(code->table[at] & 0x40))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. */
static int64_t line_from_entries(const struct code *code, int64_t instruction)
{
	int64_t line = code->first_line, end = 0;

	for (size_t i = 0; i < code->size; i++) {
		int form = code->table[i] >> 3 & 15;

		if (!(code->table[i] & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_delta(code, i + 1);
		else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_ONE_LINE;
		end += 2 * ((code->table[i] & 7) + 1);
		if (end > instruction)
			return form == FORM_NONE ? NONE : line;
	}
	return NONE;
}

static int64_t line_of(const struct code *code, int32_t instruction)
{
	/* A frame that has not begun is one instruction before its code. */
	if (instruction < 0)
		return instruction >= -2 ? code->first_line : NONE;
	return (code->minor_version < 11 ? line_from_pairs : line_from_entries)(code, instruction);
}

struct location_row *python_codes__locate(struct python_codes *codes,
                                          const struct frame_piece *frame)
{
	struct code *code = g_hash_table_lookup(codes->by_id, KEY(frame->code));

	if (!code)
		return locations__intern(codes->locations,
		                         (struct location_row){ .kind = "python" });
	if (!code->last_location || code->last_instruction != frame->instruction)
		code->last_location = locations__intern(
			codes->locations,
			(struct location_row){ 0, code->name, NULL, code->file,
		                               line_of(code, frame->instruction), "python" });
	code->last_instruction = frame->instruction;
	return code->last_location;
}
