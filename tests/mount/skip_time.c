/* Preloaded, it puts the monotonic clock ahead by as many hours as the file $SKIPPED_HOURS has
 * bytes, so that a test need not wait for a daily chore. */
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    const char *path = getenv("SKIPPED_HOURS");
    long result = syscall(SYS_clock_gettime, clock, time);
    struct stat file;

    if (result == 0 && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE) && path &&
        stat(path, &file) == 0)
        time->tv_sec += file.st_size * 3600;
    return (int)result;
}
