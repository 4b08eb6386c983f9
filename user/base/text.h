/* Text for people: units, and names that came from other programs. Callers free the results. */
#pragma once

#include "user/base/base.h"

/* Valid UTF-8 with nothing that a terminal would obey. */
char *text__printable(const char *text);

/* In terminal columns. */
int text__width(const char *printable);

/* Ends in an ellipsis if it had to be cut. */
char *text__fit(const char *printable, int width);

char *text__count(int64_t count);
char *text__duration(int64_t ns);
char *text__bytes(int64_t bytes);
/* Local time, in a format of g_date_time_format(). NULL if it is out of range. */
char *text__wall_time(int64_t wall_ns, const char *format);

/* Quoted only if a shell would need it. */
char *text__shell_word(const char *word);

/* `500ms`, `10s`, `1.5m`, `1h30m`; a bare number is seconds. */
bool text__parse_duration(const char *text, int64_t *ns, GError **error);

/* `512M`, `2GiB`, `1.5 GB`, all in powers of 1024; a bare number is bytes. */
bool text__parse_size(const char *text, int64_t *bytes, GError **error);
