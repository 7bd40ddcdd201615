/* What every public entry point does: makes settings of the caller's options, and reports back. */
#ifndef PM_API_CLIENT_H
#define PM_API_CLIENT_H

#include "job/command.h"
#include "job/job.h"

#include <perfmill/perfmill.h>

/** Start from all zeros. It may not move. */
struct pm_client {
	struct pm_options options;
	struct pm_settings settings;
	struct pm_frontend frontend;
	struct pm_job job; /* for the calls that run no command */
	const char *call;
	bool (*heeds)(const struct pm_flag *flag);
	int exit_status;
};

/** Takes the caller's settings as flags of @command. With NULL, they are those of pm_convert(). */
struct pm_error *pm_client_init(struct pm_client *client, const struct pm_options *options,
				const struct pm_command *command);
/** The same with NULL, but a setting that @call does not heed only gets a warning. Makes `job`. */
struct pm_error *pm_client_init_job(struct pm_client *client, const struct pm_options *options,
				    const char *call, bool (*heeds)(const struct pm_flag *flag));
/** Hands the job's notes to the caller's callback, and forgets them. */
void pm_client_report(struct pm_client *client);
void pm_client_fini(struct pm_client *client);

#endif
