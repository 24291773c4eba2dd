/* The control channel, by which a command talks to a running daemon: ioctls on the root directory
 * of its mount. That needs no address and ends with the mount, and the kernel says who is asking.
 * Only root and the user who runs the daemon may; anyone else gets EPERM. Jobs are the exception:
 * they are open to anyone, on any directory, and have their caller's permissions.
 *
 * The two ends may be of different releases, so nothing here ever changes. A request whose
 * arguments or reply must change gets a new version. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

/* On some architectures an ioctl carries less than 8 KiB. */
#define CONTROL_DATA_SIZE 8000

struct control_message {
    char name[32]; /* of the request; ends in NUL */
    uint32_t version;
    uint32_t error;  /* in a reply: an errno, which the data then puts into words; or 0 */
    uint32_t more;   /* in a reply: whether CONTROL_CONTINUE has more of it */
    uint32_t length; /* of the data */
    char data[CONTROL_DATA_SIZE];
};

/* Sends a request with its arguments, and gets the first piece of the reply. */
#define CONTROL_ASK _IOWR('g', 0xd0, struct control_message)
/* Gets the next piece of the last reply on this descriptor. */
#define CONTROL_CONTINUE _IOR('g', 0xd1, struct control_message)

/* No arguments. The reply is a struct metrics_summary. */
#define STATS_REQUEST "stats"
#define STATS_VERSION 1
/* No arguments. The reply is the JSON of base/metrics_json.h. */
#define STATS_JSON_VERSION 2

/* The arguments are text that no other request has. The reply is the new program's version. */
#define RELOAD_REQUEST "reload"
#define RELOAD_VERSION 1

/* The arguments are an order, as fs/jobs/jobs.h has it, whose paths start at the directory that is
 * asked. It takes the place of any job on that descriptor, and ends when that is closed. */
#define JOB_REQUEST "job"
/* No arguments. The reply is as job_poll gives it; ESRCH if a new daemon has taken over. */
#define JOB_POLL_REQUEST "job-poll"
#define JOB_VERSION 1

/* All that the first release knows: the start of the reply to STATS_REQUEST. */
#define OLD_STATS_SIZE 152
#define OLD_STATS_IOCTL _IOR('g', 0xc1, char[OLD_STATS_SIZE])
