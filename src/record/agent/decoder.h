/* Zydis, which the engine decodes instructions with. */
#ifndef PM_RECORD_AGENT_DECODER_H
#define PM_RECORD_AGENT_DECODER_H

#include <stdbool.h>

/** Not for a signal handler. False if the library is not to be had. */
bool pm_decoder_load(void);
bool pm_decoder_is_loaded(void);

#endif
