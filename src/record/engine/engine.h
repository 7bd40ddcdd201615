/* Runs a copy of a thread forward and logs the branches that it takes. Lives in a sandbox. */
#ifndef PM_RECORD_ENGINE_ENGINE_H
#define PM_RECORD_ENGINE_ENGINE_H

#include "record/look_ahead/channel.h"

struct pm_engine;

/** Maps all the memory that it will need, for the life of the process. NULL on failure. */
struct pm_engine *pm_engine_new(struct pm_channel *channel);
/** Answers the channel's request. Its only system calls are the channel's. */
void pm_engine_run(struct pm_engine *engine);

#endif
