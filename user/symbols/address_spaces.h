/*
 * Which code each process had where, and since when: a stack is unwound some time after it was
 * taken. Events are told in the order of their times. Only find() may be called from another
 * thread.
 */
#pragma once

#include "user/symbols/binary.h"

struct mapping {
	uint64_t start, size, offset;
	int64_t time_ns;
	const struct binary *binary; /* NULL for generated code, and files that we cannot read */
};

struct address_spaces *address_spaces__new(void);
void address_spaces__free(struct address_spaces *spaces);

/* `parent` 0 begins an empty one. */
void address_spaces__begin(struct address_spaces *spaces, pid_t pid, pid_t parent, int64_t time_ns);
void address_spaces__exec(struct address_spaces *spaces, pid_t pid, int64_t time_ns);
void address_spaces__end(struct address_spaces *spaces, pid_t pid, int64_t time_ns);
bool address_spaces__has(struct address_spaces *spaces, pid_t pid);
/* Gives the file, or NULL. */
const struct binary *address_spaces__map(struct address_spaces *spaces,
                                         const struct mapped_file *file);
bool address_spaces__have_run_out(const struct address_spaces *spaces); /* of descriptors */
/* Drops those that ended before this time. */
void address_spaces__forget(struct address_spaces *spaces, int64_t time_ns);

bool address_spaces__find(struct address_spaces *spaces, pid_t pid, int64_t time_ns,
                          uint64_t address, struct mapping *found);
/* Reads from the file what the process may never have touched. Gives the size, or 0. */
size_t address_spaces__read_constant(struct address_spaces *spaces, pid_t pid, uint64_t address,
                                     void *buffer, size_t size);

/* These visit the mappings of one file in the processes that live, or all of one process: the
 * oldest first. */
typedef void mapping_visitor(void *context, pid_t pid, const struct mapping *mapping);
void address_spaces__each(struct address_spaces *spaces, const struct binary *binary,
                          mapping_visitor *visit, void *context);
void address_spaces__each_of(struct address_spaces *spaces, pid_t pid, mapping_visitor *visit,
                             void *context);
