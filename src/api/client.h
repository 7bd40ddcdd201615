/* What every public entry point does: makes a job from the caller's options, and reports back. */
#ifndef PM_API_CLIENT_H
#define PM_API_CLIENT_H

#include "job/job.h"

#include <perfmill/perfmill.h>

/** Start from all zeros. */
struct pm_client {
	struct pm_options options;
	struct pm_job *job; /* has its settings, but is not yet prepared */
};

struct pm_error *pm_client_init(struct pm_client *client, const struct pm_options *options);
/** Warns of each setting that the public function @call accepts but does not heed. */
void pm_client_note_idle(const struct pm_client *client, const char *call,
			 bool (*heeds)(const char *setting));
/** Hands the job's notes to the caller's callback, and forgets them. */
void pm_client_report(struct pm_client *client);
void pm_client_fini(struct pm_client *client);

#endif
