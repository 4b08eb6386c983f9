/* What capture has to tell the trace besides records. A note waits for the records before it. */
#pragma once

#include "user/base/base.h"

enum note_kind {
	NOTE_INFO,
	NOTE_WARNING,
	NOTE_GAP,
	NOTE_HAD_DRIVER, /* since before we attached */
	NOTE_LOADED_DRIVER,
};

struct note {
	enum note_kind kind;
	const char *code;
	pid_t pid; /* 0 if it concerns no one process */
	int64_t count;
	int64_t start_ns;
	int64_t end_ns;
	char *message;
};

/* Of struct note. */
GArray *notes__new(void);

void notes__add(GArray *notes, struct note note, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Nothing if the stretch is empty. */
void notes__add_gap(GArray *notes, pid_t pid, int64_t start_ns, int64_t end_ns, const char *reason);
