/* Who a process is: its command line, container, job and rank. */
#pragma once

#include "user/store/rows.h"

/* Keeps what the row has if the process is gone. `arguments` are NUL-separated, or NULL to read
 * them. */
void identity__read(struct process_row *row, const char *arguments, size_t size);
void identity__clear(struct process_row *row);
