/* Interprets movs, stos, cmps and scas, with their repeat prefixes. */
#ifndef PM_RECORD_ENGINE_STRING_INSTRUCTIONS_H
#define PM_RECORD_ENGINE_STRING_INSTRUCTIONS_H

#include "record/engine/shadow.h"
#include "record/engine/stubs.h"

/** False when memory could not be reached. Stops early once it has used up *@steps_left. */
bool pm_string_instruction_run(const struct pm_x86_instruction *instruction, bool goes_down,
			       struct pm_register_file *registers, struct pm_shadow *shadow,
			       size_t *steps_left);

#endif
