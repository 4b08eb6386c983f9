#include "uprobes/syscalls.h"

#include <glib.h>
#include <sys/syscall.h>

static const char *const names[MAX_SYSCALLS] = {
#include "syscall_names.h"
};

/* clang-format off */
static const struct {
	const char *name;
	enum syscall_subject subject;
	const char *common_name;
} blocking[] = {
	{ "read", SUBJECT_FILE }, { "write", SUBJECT_FILE }, { "ioctl", SUBJECT_FILE },
	{ "readv", SUBJECT_FILE, "read" }, { "writev", SUBJECT_FILE, "write" },
	{ "pread64", SUBJECT_FILE, "read" }, { "pwrite64", SUBJECT_FILE, "write" },
	{ "preadv", SUBJECT_FILE, "read" }, { "pwritev", SUBJECT_FILE, "write" },
	{ "preadv2", SUBJECT_FILE, "read" }, { "pwritev2", SUBJECT_FILE, "write" },
	{ "recvfrom", SUBJECT_FILE }, { "recvmsg", SUBJECT_FILE }, { "recvmmsg", SUBJECT_FILE },
	{ "sendto", SUBJECT_FILE }, { "sendmsg", SUBJECT_FILE }, { "sendmmsg", SUBJECT_FILE },
	{ "accept", SUBJECT_FILE }, { "accept4", SUBJECT_FILE, "accept" }, { "connect", SUBJECT_FILE },
	{ "fsync", SUBJECT_FILE }, { "fdatasync", SUBJECT_FILE }, { "flock", SUBJECT_FILE },
	{ "fcntl", SUBJECT_FILE }, { "fstat", SUBJECT_FILE }, { "getdents64", SUBJECT_FILE },
	{ "ftruncate", SUBJECT_FILE }, { "fallocate", SUBJECT_FILE },
	{ "poll", SUBJECT_POLL_LIST }, { "ppoll", SUBJECT_POLL_LIST, "poll" },
	{ "futex", SUBJECT_FUTEX },
	{ "pselect6", SUBJECT_NONE, "select" }, { "clock_nanosleep", SUBJECT_NONE, "nanosleep" },
	{ "epoll_pwait", SUBJECT_NONE, "epoll_wait" }, { "epoll_pwait2", SUBJECT_NONE, "epoll_wait" },
};
/* clang-format on */

const char *syscalls__name(unsigned int number)
{
	return number < MAX_SYSCALLS ? names[number] : NULL;
}

static int row_of(unsigned int number)
{
	static int8_t rows[MAX_SYSCALLS]; /* from 1; -1 if it has none, 0 until it is sought */

	if (!syscalls__name(number))
		return -1;
	for (size_t i = 0; !rows[number] && i < G_N_ELEMENTS(blocking); i++)
		if (!strcmp(blocking[i].name, names[number]))
			rows[number] = (int8_t)(i + 1);
	if (!rows[number])
		rows[number] = -1;
	return rows[number] - 1;
}

const char *syscalls__common_name(unsigned int number)
{
	int row = row_of(number);

	return (row < 0 ? NULL : blocking[row].common_name) ?: syscalls__name(number);
}

enum syscall_subject syscalls__subject(unsigned int number)
{
	int row = row_of(number);

	return row < 0 ? SUBJECT_NONE : blocking[row].subject;
}
