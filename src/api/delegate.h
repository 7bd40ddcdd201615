/* Runs a command that needs a process of its own by starting the perfmill executable. */
#ifndef PM_API_DELEGATE_H
#define PM_API_DELEGATE_H

#include "api/client.h"

/** @settings have been checked. What the executable says reaches @client as notes or the error. */
struct pm_error *pm_client_delegate(struct pm_client *client, const struct pm_command *command,
				    const char *const *settings);

#endif
