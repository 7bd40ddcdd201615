/* How each compiler writes discriminators, and the names by which it looks functions up. */
#ifndef PM_PGO_SUFFIXES_H
#define PM_PGO_SUFFIXES_H

#include "profile/compiler_profile.h"

struct pm_producer {
	enum pm_compiler compiler;
	unsigned gcc_major;
};

/** From a unit's DW_AT_producer. */
struct pm_producer pm_producer_from(const char *text);

enum pm_discriminator_scheme {
	PM_DISCRIMINATORS_PLAIN, /* GCC up to 15, and LLVM's flow-sensitive ones */
	PM_DISCRIMINATORS_LLVM,
	PM_DISCRIMINATORS_GCC_16,
};

struct pm_discriminator {
	uint32_t base;
	uint32_t factor; /* how many rounds of the source's loop one run of this code does */
	uint32_t copy;	 /* copies of one statement have different numbers, and add up */
};

struct pm_discriminator pm_discriminator_decode(enum pm_discriminator_scheme scheme,
						uint32_t value);

/** Which suffixes of clones and split parts come off a name. */
enum pm_suffix_rule {
	PM_SUFFIXES_KEPT,
	PM_SUFFIXES_ALL, /* everything from the first dot, as up to GCC 15 */
	PM_SUFFIXES_GCC_16,
	PM_SUFFIXES_LLVM,
};

/** The length of what is left of @name. */
size_t pm_name_length(const char *name, enum pm_suffix_rule rule);
/** The length of the function's name in "f.cold" or "f.__part.1"; otherwise that of @name. */
size_t pm_name_length_unsplit(const char *name);
/**
 * Takes suffixes off every name, and adds up what comes to have the same one. For GCC 16, inlined
 * constructors and destructors also get the name of their symbol.
 */
struct pm_error *pm_compiler_profile_cut_names(struct pm_compiler_profile *profile,
					       enum pm_suffix_rule rule);

#endif
