/* Runs a command as this process's own: with a progress bar, notes as they come, and signals. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "cli/invocation.h"

/** Runs @command with the invocation's settings, or prints the help if those ask for it. */
struct pm_error *run_command(struct invocation *invocation, const struct pm_command *command);

#endif
