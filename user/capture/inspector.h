/*
 * Inspects each file that a traced process maps, in a thread, since some symbol tables are huge.
 * Then it has the file probed, and tells the kernel side of each Python interpreter.
 */
#pragma once

#include "user/capture/libraries.h"
#include "user/symbols/address_spaces.h"

struct inspector *inspector__new(struct programs *programs, struct libraries *libraries,
                                 struct address_spaces *spaces, GArray *notes,
                                 const struct interests *interests);
void inspector__free(struct inspector *inspector);

void inspector__note_mapping(struct inspector *inspector, pid_t pid, const struct mapping *mapping);
/* For a child that may have been forked before the kernel side knew of its parent's Python. */
void inspector__note_fork(struct inspector *inspector, pid_t pid, pid_t parent);

/* An exec maps its program first, and only then has the kernel side forget the process's Python. */
void inspector__note_exec(struct inspector *inspector, pid_t pid);

/* Readable when inspections have finished. */
int inspector__fd(const struct inspector *inspector);
void inspector__work(struct inspector *inspector);
/* With any file, or with one whose name suggests that it has what we want. */
bool inspector__is_busy(const struct inspector *inspector, bool with_urgent_file);
