/* The input is a batch from the CUPTI library, which the process could have made up. */
#include "user/inject/gpu_notes.h"

#include "bpf/records.h"
#include "tests/fuzz/fuzz.h"
#include "user/model/model.h"

static bool run(const uint8_t *bytes, size_t size)
{
	struct apis *apis = apis__new();
	const struct api *api =
		apis__add(apis, "notes", exports__of_libraries("gpbpf_gpu_notes_v1"));
	struct writer *writer = writer__new();
	struct model *model =
		model__new(writer, apis, (struct model_options){ .expects_gpu_times = true });
	size_t total = sizeof(struct call_record) + sizeof(struct blob) + size;
	g_autofree struct call_record *record = g_malloc0(total);
	struct blob *blob = (void *)(record + 1);

	record->header = (struct record_header){ RECORD_LIBRARY_CALL, .api = api->id,
		                                 .pid = G_MAXINT32, .tid = G_MAXINT32 };
	blob->size = size;
	take_bytes(blob->bytes, size, &bytes, &size);
	model__start(model, 1);
	model__take(model, record, total);
	model__stop(model, 100, false);

	bool has_work = writer__next_id(writer, TABLE_NAME) > 1;

	model__free(model);
	writer__free(writer);
	apis__free(apis);
	return has_work;
}

static GBytes *seed(void)
{
	static const struct gpu_note notes[] = { { GPU_NOTE_NAME, .bytes = 3 },
		                                 { 'k' },
		                                 { GPU_NOTE_CALL, .start_ns = 5 },
		                                 { GPU_NOTE_KERNEL, .start_ns = 5, .end_ns = 9 } };

	return g_bytes_new_static(notes, sizeof(notes));
}

const struct fuzz_target gpu_notes = { "gpu_notes", seed, run, 1000 };
