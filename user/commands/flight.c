#include "user/commands/flight.h"

#include "user/base/text.h"

#include <sys/stat.h>

enum {
	/* For the stacks of a dump to be unwound, after what set it off. */
	SLACK_S = 5,
	LONGEST_FIRST_REST_S = 10,
	LONGEST_REST_S = 600,
	ASKED_REST_MS = 500,
	MIN_CHECK_INTERVAL_MS = 50,
	MAX_CHECK_INTERVAL_MS = 1000,
	CHECKS_PER_STALL = 8,
};

/* Each kind rests on its own, so that a noisy one cannot hide a hang. */
struct cause {
	struct trigger pending;
	int64_t rest_ns;
	int64_t allowed_ns;
};

struct flight {
	const struct record_options *options;
	const struct invoker *invoker;
	struct capture *capture;
	struct model *model;
	struct writer *writer;
	struct cause causes[TRIGGER_KINDS];
	const char *asked;
	struct dump *dump;
	int64_t start_ns, checked_ns, dumped_ns;
	int64_t dumps, failures, skipped, bytes;
};

struct flight *flight__new(const struct record_options *options, const struct invoker *invoker,
                           GError **error)
{
	AUTO(output) *trial = output__reserve_draft(invoker, options->output, error);

	return trial ? g_memdup2(&(struct flight){ options, invoker }, sizeof(struct flight))
	             : NULL;
}

void flight__free(struct flight *flight)
{
	if (!flight)
		return;
	for (int kind = 0; kind < TRIGGER_KINDS; kind++)
		g_free(flight->causes[kind].pending.reason);
	dump__free(flight->dump);
	g_free(flight);
}

void flight__start(struct flight *flight, struct capture *capture, struct model *model,
                   struct writer *writer)
{
	const struct record_options *options = flight->options;
	g_autofree char *length = text__duration(options->ring_ns);

	flight->capture = capture;
	flight->model = model;
	flight->writer = writer;
	flight->start_ns = model__start_ns(model);
	writer__start_ring(writer, (struct ring){ options->ring_ns + options->model.stall_ns +
	                                                  SLACK_S * NS_PER_S,
	                                          options->ring_bytes });
	say("recording, and keeping the last %s; kill -USR2 %d writes a trace", length, getpid());
}

void flight__ask(struct flight *flight, const char *reason)
{
	flight->asked = flight->asked ?: reason;
}

static void collect_dump(struct flight *flight, bool waits)
{
	struct dump *dump = flight->dump;
	struct stat status = { 0 };

	while (dump && waits && !dump->is_done)
		g_usleep(G_TIME_SPAN_MILLISECOND);
	if (!dump || !dump->is_done)
		return;
	if (dump->error) {
		say("%s", dump->error->message);
		flight->failures++;
	} else {
		invoker__enter(flight->invoker);
		stat(output__path(dump->output), &status);
		invoker__leave(flight->invoker);

		g_autofree char *size = text__bytes(status.st_size);

		say("wrote %s (%s): %s", output__name(dump->output), size, dump->trigger);
		flight->bytes += status.st_size;
		flight->dumps++;
	}
	g_clear_pointer(&flight->dump, dump__free);
}

/* One that cannot be written while it is still in the ring is passed over. */
static void collect_triggers(struct flight *flight, int64_t now)
{
	for (int kind = 0; kind < TRIGGER_KINDS; kind++) {
		struct cause *cause = &flight->causes[kind];
		struct trigger trigger = model__take_trigger(flight->model, kind);

		if (trigger.reason && !cause->pending.reason &&
		    cause->allowed_ns - now < flight->options->ring_ns) {
			cause->pending = trigger;
		} else if (trigger.reason) {
			flight->skipped += !cause->pending.reason;
			g_free(trigger.reason);
		}
	}
}

/* A cause that keeps coming back rests twice as long each time. */
static void rest(const struct flight *flight, struct cause *cause, int64_t now)
{
	bool is_repeat = cause->rest_ns && now < cause->allowed_ns + cause->rest_ns;

	cause->rest_ns = is_repeat ? MIN(2 * cause->rest_ns, LONGEST_REST_S * NS_PER_S)
	                           : CLAMP(flight->options->ring_ns, NS_PER_S,
	                                   LONGEST_FIRST_REST_S * NS_PER_S);
	cause->allowed_ns = now + cause->rest_ns;
}

/* It serves every trigger that has come by the time that its rows are fixed. */
static void write_dump(struct flight *flight)
{
	struct dump *dump = g_new0(struct dump, 1);
	GString *reasons = g_string_new(g_steal_pointer(&flight->asked));
	int64_t since_ns = now_ns();

	dump->listed_ns = capture__take_stock(flight->capture);
	collect_triggers(flight, since_ns);
	for (int kind = 0; kind < TRIGGER_KINDS; kind++) {
		struct cause *cause = &flight->causes[kind];

		if (!cause->pending.reason)
			continue;
		g_string_append_printf(reasons, "%s%s", reasons->len ? "; " : "",
		                       cause->pending.reason);
		since_ns = MIN(since_ns, cause->pending.since_ns);
		rest(flight, cause, now_ns());
		g_clear_pointer(&cause->pending.reason, g_free);
	}
	dump->trigger = g_string_free(reasons, false);
	dump->invoker = flight->invoker;
	dump->from_ns = MAX(since_ns - flight->options->ring_ns, flight->start_ns);
	dump->to_ns = flight->dumped_ns = now_ns();
	dump->output =
		output__reserve_draft(flight->invoker, flight->options->output, &dump->error);
	flight->dump = dump;
	writer__dump(flight->writer, dump);
}

static bool is_due(const struct flight *flight, int64_t now)
{
	for (int kind = 0; kind < TRIGGER_KINDS; kind++)
		if (flight->causes[kind].pending.reason && now >= flight->causes[kind].allowed_ns)
			return true;
	return flight->asked && now - flight->dumped_ns >= ASKED_REST_MS * NS_PER_MS;
}

bool flight__work(struct flight *flight)
{
	int64_t now = now_ns(), stall_ns = flight->options->model.stall_ns;

	if (now - flight->checked_ns >= CLAMP(stall_ns ? stall_ns / CHECKS_PER_STALL : INT64_MAX,
	                                      MIN_CHECK_INTERVAL_MS * NS_PER_MS,
	                                      MAX_CHECK_INTERVAL_MS * NS_PER_MS)) {
		flight->checked_ns = now;
		capture__report_losses(flight->capture);
		if (stall_ns)
			capture__check_stalls(flight->capture);
	}
	collect_dump(flight, false);
	collect_triggers(flight, now);
	if (flight->bytes >= flight->options->max_bytes) {
		say("stopping, because the dumps have reached --max-size");
		return false;
	}
	if (!flight->dump && is_due(flight, now))
		write_dump(flight);
	return true;
}

bool flight__finish(struct flight *flight, GError **error)
{
	collect_dump(flight, true);
	collect_triggers(flight, now_ns());
	if (flight->bytes < flight->options->max_bytes && is_due(flight, INT64_MAX))
		write_dump(flight);
	collect_dump(flight, true);
	if (flight->skipped)
		say("%" PRId64 " triggers came too soon after a dump to get one", flight->skipped);
	if (!flight->dumps && !flight->failures)
		say("nothing went wrong, so no trace was written");
	return !flight->failures ||
	       fail(error, "%" PRId64 " of the dumps could not be written", flight->failures);
}
