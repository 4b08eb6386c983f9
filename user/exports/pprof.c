/* pprof reads its format with or without gzip. */
#include "user/base/text.h"
#include "user/exports/export.h"
#include "user/exports/protobuf.h"

#include "user/exports/pprof.pb-c.h"

struct pprof {
	FILE *out;
	GByteArray *room;
	GHashTable *locations; /* by label */
	int64_t strings;
};

static int64_t add_string(struct pprof *pprof, const char *text)
{
	Pprof__Profile part = PPROF__PROFILE__INIT;
	g_autofree char *printable = text__printable(text);

	part.n_strings = 1;
	part.strings = &printable;
	protobuf__write(&part.base, pprof->out, pprof->room);
	return pprof->strings++;
}

static uint64_t location_of(struct pprof *pprof, const struct frame *frame)
{
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(pprof->locations, frame->label));
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Function function = PPROF__FUNCTION__INIT;
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line line = PPROF__LINE__INIT;

	if (id)
		return id;
	id = function.id = location.id = line.function = g_hash_table_size(pprof->locations) + 1;
	g_hash_table_insert(pprof->locations, (void *)frame->label, KEY(id));
	/* pprof would take "<module>" for a template's arguments, and drop it. */
	function.name = add_string(
		pprof, frame->function && *frame->function != '<' ? frame->function : frame->label);
	function.file =
		frame->file || frame->module ? add_string(pprof, frame->file ?: frame->module) : 0;
	line.line = frame->kind == FRAME_PYTHON ? MAX(frame->line, 0) : 0;
	location.line = &line;
	part.n_function = part.n_location = 1;
	part.function = (Pprof__Function *[]){ &function };
	part.location = (Pprof__Location *[]){ &location };
	protobuf__write(&part.base, pprof->out, pprof->room);
	return id;
}

static void add_sample(struct pprof *pprof, const struct branch *leaf)
{
	g_autofree uint64_t *locations = g_new(uint64_t, leaf->depth);
	Pprof__Profile part = PPROF__PROFILE__INIT;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	for (const struct branch *branch = leaf; branch->parent; branch = branch->parent)
		locations[sample.n_locations++] = location_of(pprof, &branch->frame);
	sample.locations = locations;
	sample.value = leaf->own;
	part.n_sample = 1;
	part.sample = (Pprof__Sample *[]){ &sample };
	protobuf__write(&part.base, pprof->out, pprof->room);
}

bool export_pprof(const struct export_request *request, GError **error)
{
	static const char *const types[][2] = {
		[PROFILE_CPU] = { "samples", "count" },
		[PROFILE_WAITS] = { "blocked", "nanoseconds" },
		[PROFILE_LAUNCHES] = { "launches", "count" },
	};
	AUTO(profile) *profile = profile__new(request->job, request->profile);
	g_autoptr(GByteArray) room = g_byte_array_new();
	g_autoptr(GHashTable) locations = integer_map_new(NULL);
	struct pprof pprof = { request->out, room, locations };
	Pprof__Profile heading = PPROF__PROFILE__INIT;
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	add_string(&pprof, "");
	type.type = add_string(&pprof, types[profile->kind][0]);
	type.unit = add_string(&pprof, types[profile->kind][1]);
	heading.n_sample_type = 1;
	heading.sample_type = (Pprof__ValueType *[]){ &type };
	heading.has_time_ns = true;
	heading.time_ns = request->job->start_wall_ns;
	protobuf__write(&heading.base, pprof.out, room);
	for (const struct branch *branch = &profile->root; (branch = branch__next(branch, false));)
		if (branch->own)
			add_sample(&pprof, branch);
	return true;
}
