/* Remembers the id that each text was given. Past a limit it starts afresh, which only repeats
 * rows. */
#pragma once

#include "user/store/writer.h"

struct interner *interner__new(struct writer *writer, enum table_id table);
void interner__free(struct interner *interner);

/* True if the text is new, and the caller must write the row with this id. */
bool interner__add(struct interner *interner, const char *text, int64_t *id);
/* For a table whose rows are an id and a text. NONE for NULL. */
int64_t interner__write(struct interner *interner, const char *text);
