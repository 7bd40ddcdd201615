/* Finds the binary behind a module, once, and lends it out. Any thread may use the set. */
#ifndef PM_OBJECT_BINARIES_H
#define PM_OBJECT_BINARIES_H

#include "object/binary.h"
#include "object/kernel/names.h"
#include "object/loans.h"
#include "object/search/locate.h"
#include "object/search/options.h"

/* A thread that has borrowed so many binaries gives them back. */
#define PM_MANY_BORROWED 256

struct pm_found_binary {
	struct pm_binary *binary; /* NULL unless matched; owned by the set */
	enum pm_match match;
	struct pm_build_id id; /* the binary's build id or fingerprint; else the recorded one */
};

struct pm_binaries;

/** Fails when a file that @options names cannot be used. */
struct pm_error *pm_binaries_new(const struct pm_search_options *options, struct pm_notes *notes,
				 struct pm_binaries **out);
void pm_binaries_free(struct pm_binaries *binaries);
PM_DEFINE_AUTO(pm_binaries, pm_binaries_free)

/** The places where the set looks. */
struct pm_search *pm_binaries_search(struct pm_binaries *binaries);

/**
 * A missing or wrong file is no error: *out says so, and so does a note. It takes a lock, so hot
 * paths remember the answer by module->index. The binary stays open until it is given back.
 */
struct pm_error *pm_binaries_find(struct pm_binaries *binaries, const struct pm_module *module,
				  struct pm_found_binary *out);
/**
 * Says that one binary from pm_binaries_find(), or NULL, is no longer used, nor is anything that it
 * lent. That is optional, and only saves memory.
 */
void pm_binaries_give_back(struct pm_binaries *binaries, struct pm_binary *binary);
/** Looks for the same file as pm_binaries_find(), but keeps nothing open and adds no notes. */
struct pm_error *pm_binaries_identify(struct pm_binaries *binaries, const struct pm_module *module,
				      struct pm_identity *out);
/** Searches anew for a file that was missing, as when @module names another process now. */
struct pm_error *pm_binaries_find_again(struct pm_binaries *binaries,
					const struct pm_module *module, bool *out_found);
/** Fails if memory ever ran out in a lookup that could only answer that it found nothing. */
struct pm_error *pm_binaries_check(struct pm_binaries *binaries);
/** Opens a file that the user named, such as a --binary. The set owns it. */
struct pm_error *pm_binaries_open(struct pm_binaries *binaries, const char *path,
				  struct pm_binary **out);
/**
 * The symbol list of the kernel that @module, a kernel or a kernel module, belongs to. Its `list`
 * is NULL when there is none. It takes a lock, and the set owns the list.
 */
struct pm_error *pm_binaries_kernel_names(struct pm_binaries *binaries,
					  const struct pm_module *module,
					  struct pm_kernel_names *out);
/** Says that no symbol list is in use, as between two inputs. Many are then closed. */
void pm_binaries_thin_kernel_names(struct pm_binaries *binaries);

#endif
