/* The agent's file, and getting it into a program. */
#ifndef PM_RECORD_AGENT_LINK_LIBRARY_H
#define PM_RECORD_AGENT_LINK_LIBRARY_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/string_list.h"

/** Its absolute path, in @arena. The error says why there is none that can be preloaded. */
struct pm_error *pm_agent_library_find(struct pm_arena *arena, const char **out_path);
/** Fails, with the reason, if the program that a shell would run for @name loads no library. */
struct pm_error *pm_agent_library_check_program(const char *name);
/**
 * Appends our environment with the variables that preload the agent at @path and give it @setting,
 * and then NULL. The new strings lie in @arena.
 */
struct pm_error *pm_agent_library_environment(const char *path, const char *setting,
					      struct pm_arena *arena, pm_string_list *out);
/** Appends the lines NAME=VALUE that start a program with its agent asleep. */
struct pm_error *pm_agent_library_put_asleep(struct pm_buffer *out);

#endif
