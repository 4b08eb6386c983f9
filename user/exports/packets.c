#include "user/exports/packets.h"

#include "user/exports/protobuf.h"

#include "user/exports/perfetto.pb-c.h"

enum {
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
	COUNTER = 4,
	DETAILS_NAME = 1,
	BYTES_NAME = 2,
	THE_MAPPING = 1,
	/* Perfetto drops what comes before 0, and a call can have begun before the recording. */
	EARLIEST_NS = 0,
};

struct packets {
	FILE *out;
	GByteArray *room;
	uint64_t last_id;
	GHashTable *names, *details, *functions;
};

static void write_packet(struct packets *packets, Perfetto__Packet *packet)
{
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;

	packet->sequence = 1;
	trace.packet = packet;
	protobuf__write(&trace.base, packets->out, packets->room);
}

static void write_at(struct packets *packets, int64_t time_ns, Perfetto__Event *event,
                     Perfetto__Sample *sample)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.has_timestamp = packet.has_sequence_flags = true;
	packet.timestamp = MAX(time_ns, EARLIEST_NS);
	packet.sequence_flags = NEEDS_STATE;
	packet.event = event;
	packet.sample = sample;
	write_packet(packets, &packet);
}

static void write_interned(struct packets *packets, Perfetto__Interned *interned)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	packet.interned = interned;
	packet.has_sequence_flags = interned->mapping != NULL;
	packet.sequence_flags = STATE_CLEARED;
	write_packet(packets, &packet);
}

/* `place` is the offset of the field of Perfetto__Interned that is for such texts. */
static void write_text(struct packets *packets, size_t place, uint64_t id, const char *text)
{
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Text entry = PERFETTO__TEXT__INIT;
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	entry.iid = id;
	entry.text = valid;
	G_STRUCT_MEMBER(Perfetto__Text *, &interned, place) = &entry;
	write_interned(packets, &interned);
}

static uint64_t intern(struct packets *packets, GHashTable *ids, size_t place, const char *text)
{
	uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, text));

	if (!id) {
		id = g_hash_table_size(ids) + 1;
		g_hash_table_insert(ids, g_strdup(text), KEY(id));
		write_text(packets, place, id, text);
	}
	return id;
}

struct packets *packets__new(FILE *out)
{
	struct packets *packets = g_new(struct packets, 1);
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;

	*packets = (struct packets){ out, g_byte_array_new() };
	for (GHashTable **ids = &packets->names; ids <= &packets->functions; ids++)
		*ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	mapping.iid = THE_MAPPING;
	interned.mapping = &mapping;
	write_interned(packets, &interned);
	write_text(packets, offsetof(Perfetto__Interned, annotation_name), DETAILS_NAME, "details");
	write_text(packets, offsetof(Perfetto__Interned, annotation_name), BYTES_NAME, "bytes");
	return packets;
}

void packets__free(struct packets *packets)
{
	g_byte_array_unref(packets->room);
	g_hash_table_unref(packets->names);
	g_hash_table_unref(packets->details);
	g_hash_table_unref(packets->functions);
	g_free(packets);
}

static uint64_t write_track(struct packets *packets, Perfetto__Track *track)
{
	Perfetto__Packet packet = PERFETTO__PACKET__INIT;

	track->uuid = ++packets->last_id;
	packet.track = track;
	write_packet(packets, &packet);
	return track->uuid;
}

uint64_t packets__process(struct packets *packets, int32_t pid, const char *name)
{
	Perfetto__Track track = PERFETTO__TRACK__INIT;
	Perfetto__Process process = PERFETTO__PROCESS__INIT;

	process.pid = pid;
	process.name = (char *)name;
	track.process = &process;
	return write_track(packets, &track);
}

uint64_t packets__thread(struct packets *packets, int32_t pid, int32_t tid, const char *name)
{
	Perfetto__Track track = PERFETTO__TRACK__INIT;
	Perfetto__Thread thread = PERFETTO__THREAD__INIT;

	thread.pid = pid;
	thread.tid = tid;
	thread.name = (char *)name;
	track.thread = &thread;
	return write_track(packets, &track);
}

uint64_t packets__track(struct packets *packets, uint64_t parent, const char *name, bool is_counter)
{
	Perfetto__Track track = PERFETTO__TRACK__INIT;
	Perfetto__Counter counter = PERFETTO__COUNTER__INIT;

	track.name = (char *)name;
	track.has_parent = parent != 0;
	track.parent = parent;
	track.counter = is_counter ? &counter : NULL;
	return write_track(packets, &track);
}

uint64_t packets__name(struct packets *packets, const char *text)
{
	return intern(packets, packets->names, offsetof(Perfetto__Interned, event_name),
	              text ?: "(unnamed)");
}

uint64_t packets__details(struct packets *packets, const char *text)
{
	return text && *text ? intern(packets, packets->details,
	                              offsetof(Perfetto__Interned, annotation_text), text)
	                     : 0;
}

static uint64_t frame_id(struct packets *packets, const char *label)
{
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Frame frame = PERFETTO__FRAME__INIT;
	guint known = g_hash_table_size(packets->functions);

	frame.iid = frame.function_name_iid = intern(
		packets, packets->functions, offsetof(Perfetto__Interned, function_name), label);
	frame.mapping_iid = THE_MAPPING;
	interned.frame = &frame;
	if (frame.iid > known)
		write_interned(packets, &interned);
	return frame.iid;
}

uint64_t packets__stack(struct packets *packets, const GPtrArray *frames)
{
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Stack stack = PERFETTO__STACK__INIT;
	g_autofree uint64_t *ids = g_new(uint64_t, frames->len);

	for (guint i = frames->len; i--;)
		ids[stack.n_frame_iids++] =
			frame_id(packets, ((const struct frame *)frames->pdata[i])->label);
	stack.iid = ++packets->last_id;
	stack.frame_iids = ids;
	interned.stack = &stack;
	write_interned(packets, &interned);
	return stack.iid;
}

void packets__slice(struct packets *packets, const struct slice *slice)
{
	Perfetto__Event begin = PERFETTO__EVENT__INIT, end = PERFETTO__EVENT__INIT;
	Perfetto__Annotation annotation = PERFETTO__ANNOTATION__INIT;

	begin.type = slice->end_ns == slice->start_ns ? INSTANT : SLICE_BEGIN;
	begin.track = end.track = slice->track;
	begin.has_name_iid = true;
	begin.name_iid = slice->name;
	begin.has_flow = slice->flow != 0;
	begin.flow = slice->flow;
	annotation.has_number = slice->bytes > 0;
	annotation.has_text_iid = !annotation.has_number;
	annotation.name_iid = annotation.has_number ? BYTES_NAME : DETAILS_NAME;
	annotation.number = slice->bytes;
	annotation.text_iid = slice->details;
	begin.annotation = annotation.has_number || slice->details ? &annotation : NULL;
	write_at(packets, slice->start_ns, &begin, NULL);
	end.type = SLICE_END;
	if (slice->end_ns > slice->start_ns)
		write_at(packets, slice->end_ns, &end, NULL);
}

void packets__count(struct packets *packets, uint64_t track, int64_t time_ns, int64_t value)
{
	Perfetto__Event event = PERFETTO__EVENT__INIT;

	event.type = COUNTER;
	event.track = track;
	event.has_counter = true;
	event.counter = value;
	write_at(packets, time_ns, &event, NULL);
}

void packets__sample(struct packets *packets, int32_t pid, int32_t tid, int64_t time_ns,
                     uint64_t stack)
{
	Perfetto__Sample sample = PERFETTO__SAMPLE__INIT;

	sample.pid = pid;
	sample.tid = tid;
	sample.stack_iid = stack;
	write_at(packets, time_ns, NULL, &sample);
}
