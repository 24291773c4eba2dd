/* Going into the background, and telling whoever ran the command how the mount went. */
#pragma once

/* Opens /dev/null in place of any that is closed. Otherwise a descriptor of ours would take its
 * number and be logged to, and libuv aborts when it closes such a one. */
void daemon_fill_standard_streams(void);

/* Returns only in a child that has its own session and `/` as its directory. The parent waits
 * for one of the reports below, or for the child's death, and exits 0 or 1. Call it after the
 * above, before any thread exists, and not at all to stay in the foreground. */
void daemon_detach(void);

/* Has a detached daemon send its stderr, where a crash is reported, to `log_file`.stderr once it is
 * ready. Call it after log_open. `log_file` may be NULL. */
void daemon_keep_stderr(const char *log_file);

/* The mount is usable: logs gcsfuse's success message. A detached daemon also lets go of the
 * terminal and lets the parent exit 0. */
void daemon_report_ready(void);

/* For a supervisor, whose child has made that report: only lets go of the terminal. */
void daemon_step_back(void);

/* Start-up failed: prints "gcsfuse: LINE" on the command's stderr, as one line. The caller then
 * cleans up and exits 1; a waiting parent exits once it has. */
void daemon_report_failure(const char *line);
