#include "inspect/branch_text.h"

#define EXTENDED_TYPE 15

const char *pm_branch_type_name(uint64_t flags, enum pm_architecture architecture)
{
	static const char *const types[EXTENDED_TYPE] = {
		"",	  "COND",      "UNCOND",   "IND",  "CALL", "IND_CALL", "RET",	"SYSCALL",
		"SYSRET", "COND_CALL", "COND_RET", "ERET", "IRQ",  "SERROR",   "NO_TX",
	};
	static const char *const extended[][2] = {
		{ "FAULT_ALGN", "FAULT_ALGN" },	  { "FAULT_DATA", "FAULT_DATA" },
		{ "FAULT_INST", "FAULT_INST" },	  { "ARCH_1", "ARM64_FIQ" },
		{ "ARCH_2", "ARM64_DEBUG_HALT" }, { "ARCH_3", "ARM64_DEBUG_EXIT" },
		{ "ARCH_4", "ARM64_DEBUG_INST" }, { "ARCH_5", "ARM64_DEBUG_DATA" },
	};
	unsigned type = (flags >> PM_BRANCH_TYPE_SHIFT) & 15;
	if (type != EXTENDED_TYPE)
		return types[type];
	type = (flags >> PM_BRANCH_NEW_TYPE_SHIFT) & 15;
	return type < PM_COUNTOF(extended) ? extended[type][architecture == PM_ARCH_AARCH64] : "";
}

const char *pm_branch_speculation_name(uint64_t flags)
{
	static const char *const names[] = { "", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
					     "SPEC_CORRECT_PATH" };
	return names[(flags >> PM_BRANCH_SPECULATION_SHIFT) & 3];
}
