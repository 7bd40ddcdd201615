/* Turns the messages of agents into the records that the kernel would have written. */
#ifndef PM_RECORD_AGENT_LINK_TRANSLATE_H
#define PM_RECORD_AGENT_LINK_TRANSLATE_H

#include "record/agent/protocol.h"
#include "record/bursts/outbox.h"
#include "record/events/plan.h"

/** What is known of one program that an agent runs in. All zeros, and then its greeting's. */
struct pm_agent_process {
	pid_t pid;
	bool has_own_pids; /* it is in another pid namespace, where its threads have other ids */
	uint64_t started_ns;
	bool is_announced;
	struct pm_map thread_names; /* by thread, a hash */
	struct pm_map mappings;	    /* by start, a hash */
};

struct pm_translator {
	/* Set by the caller. */
	const struct pm_plan *plan;
	struct pm_outbox *outbox; /* for bursts */
	bool reports_tasks;	  /* the kernel does not */
	uint64_t earliest_ns;	  /* older records would be out of order in the file */

	struct pm_packer records; /* all but bursts */
	struct pm_burst_part part;
};

/** @message is a whole copy, but of any content. With @is_wanted false, a sample is dropped. */
struct pm_error *pm_translate(struct pm_translator *translator, struct pm_agent_process *process,
			      const struct pm_agent_message *message, bool is_wanted);
void pm_agent_process_fini(struct pm_agent_process *process);

#endif
