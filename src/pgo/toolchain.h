/* Which compiler built some code, and how that compiler encodes its DWARF discriminators. */
#ifndef PM_PGO_TOOLCHAIN_H
#define PM_PGO_TOOLCHAIN_H

#include "profile/branches.h"
#include "profile/compiler_profile.h"

struct pm_toolchain {
	enum pm_compiler compiler;
	unsigned gcc_major;
	unsigned rustc_minor; /* 95 for Rust 1.95, and 0 for other languages */
};

/** Whether it has lines or probes, by which a compiler profile can count. */
bool pm_binary_has_debug_info(struct pm_binary *binary);
/** Go has a compiler of its own, which reads pprof. */
bool pm_binary_is_by_go(struct pm_binary *binary);

/** From a unit's DW_AT_producer. */
struct pm_toolchain pm_toolchain_parse(const char *text);
/**
 * The compiler of most of the code that ran. Unless @jobs is 0, that many threads first read the
 * debug info of this code, which makes later lookups fast too.
 */
struct pm_error *pm_toolchain_find(const struct pm_binary_counts *counts, unsigned jobs,
				   struct pm_toolchain *out);

enum pm_discriminator_scheme {
	PM_DISCRIMINATORS_PLAIN, /* GCC up to 15, and LLVM's flow-sensitive ones */
	PM_DISCRIMINATORS_LLVM,
	PM_DISCRIMINATORS_GCC_16,
};

/** A discriminator tells apart the blocks on one line. Some compilers pack more into it. */
struct pm_discriminator {
	uint32_t base;
	uint32_t factor; /* how many rounds of the source's loop one run of this code does */
	uint32_t copy;	 /* copies of one statement have different numbers, and add up */
};

struct pm_discriminator pm_discriminator_decode(enum pm_discriminator_scheme scheme,
						uint32_t value);

#endif
