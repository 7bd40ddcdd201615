/* perfcollect's actions, which are commands of perfmill too. Each parses its own arguments. */
#ifndef CLI_COLLECT_ACTIONS_H
#define CLI_COLLECT_ACTIONS_H

#include "cli/collect/syntax.h"

struct pm_error *action_collect(struct invocation *invocation);
struct pm_error *action_start(struct invocation *invocation);
struct pm_error *action_stop(struct invocation *invocation);
struct pm_error *action_view(struct invocation *invocation);
struct pm_error *action_install(struct invocation *invocation);
struct pm_error *action_livetrace(struct invocation *invocation);
struct pm_error *action_setenv(struct invocation *invocation);

/** From now on the signals that ask a program to end only make *out_fd readable. */
struct pm_error *action_catch_signals(int *out_fd);

#endif
