/* Preloaded into gpbpf, it holds up SQLite's writes for as long as a file called `stalled` exists.
 */
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
	while (!access("stalled", F_OK))
		usleep(10000);
	return syscall(SYS_pwrite64, fd, bytes, size, offset);
}
