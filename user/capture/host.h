/* The host's side of a capture: the code that processes run, their stacks, and other libraries. */
#pragma once

#include "user/capture/libraries.h"
#include "user/model/model.h"
#include "user/symbols/binary.h"

struct host *host__new(struct programs *programs, struct apis *apis, struct coverage *coverage,
                       GArray *notes, const struct interests *interests, GError **error);
/* After the coverage. */
void host__free(struct host *host);
DEFINE_AUTO(host)

struct libraries *host__libraries(struct host *host);

/* Hands a record of the ring to the model, and takes what concerns the host from it. */
void host__take(struct host *host, struct model *model, const void *record, size_t size);
/* Whether the mappings up to its time must be noted before it is taken. */
bool host__needs_mappings(const struct host *host, const void *record, size_t size);
void host__note_file(struct host *host, const struct mapped_file *file);
/* Every record and mapping from before this time has been given. */
void host__settle(struct host *host, struct model *model, int64_t time_ns);
/* Readable when there is something to settle. */
int host__fd(const struct host *host);
bool host__reads_files(const struct host *host);
bool host__reads_urgent_files(const struct host *host);
bool host__takes_snapshot(const struct host *host);

/* Whether stacks from before the last host__await_stacks() have yet to reach the model. */
void host__await_stacks(struct host *host);
bool host__owes_stacks(const struct host *host);

/* Once the kernel side is recording. */
void host__start(struct host *host);
void host__begin_snapshot(struct host *host, struct model *model, const char *moment);
void host__end_snapshot(struct host *host);
/* Once the kernel side has stopped, and again after the last settling. */
void host__stop(struct host *host);
void host__finish(struct host *host, struct model *model);
