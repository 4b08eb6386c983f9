/* Probes the selected processes, and feeds what they do to a model. */
#pragma once

#include "user/capture/drivers.h"
#include "user/model/model.h"

struct capture_options {
	struct selection selection;
	struct interests interests;
	char *const *driver_files; /* may be NULL */
	bool light;
	char *const *command;     /* what the one selected process is about to execute, or NULL */
	char *const *environment; /* the user's */
};

struct capture;

/* Attaches, but records nothing yet. `options` must outlive it. */
struct capture *capture__new(const struct capture_options *options, struct apis *apis,
                             GError **error);

/* Detaches, which takes a while: finish the trace first. */
void capture__free(struct capture *capture);
DEFINE_AUTO(capture)

void capture__start(struct capture *capture, struct model *model);

/*
 * Handles what has happened, then waits a little for more, or until `fd` is readable.
 * With `take_records` false they stay in the ring, which counts what it has no room for.
 */
void capture__work(struct capture *capture, int fd, bool take_records);

/* These three are for a flight recorder. This one tells the model of losses since the last time. */
void capture__report_losses(struct capture *capture);
void capture__check_stalls(struct capture *capture);
/* Gives the model all that stopping would, but goes on. Gives the time at which it listed open
 * calls. */
int64_t capture__take_stock(struct capture *capture);

/* Afterwards, every call is either in the model or reported to it as lost. */
void capture__stop(struct capture *capture);

int64_t capture__lost_calls(const struct capture *capture);
const struct drivers *capture__drivers(const struct capture *capture);
const struct programs *capture__programs(const struct capture *capture);

/* Of struct note: those not yet given to a model. */
const GArray *capture__notes(const struct capture *capture);
