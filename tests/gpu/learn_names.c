/* learn_names PID HANDLE...: prints the names that a late attach would give, with no BPF. */
#include "user/base/procfs.h"
#include "user/model/name_vote.h"

static size_t read_target(void *pid, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = procfs__read_memory(*(pid_t *)pid, address, buffer, size);

	return MAX(got, 0);
}

static void print_verdict(void *unused, void *handle, const char *name, bool is_confirmed)
{
	if (name)
		printf("%s %s\n", (char *)handle, name);
}

int main(int count, char **arguments)
{
	struct name_vote *vote = name_vote__new();
	pid_t pid = (pid_t)strtol(arguments[1], NULL, 10);

	for (int i = 2; i < count; i++) {
		struct findings findings =
			name_search__run(strtoull(arguments[i], NULL, 16), read_target, &pid);

		name_vote__add(vote, &findings, HANDLE_UNKNOWN, NULL, arguments[i]);
	}
	name_vote__decide(vote, print_verdict, NULL);
	return EXIT_SUCCESS;
}
