/* Names for code that a JIT compiler made, from its perf map and its jitdump, by time. */
#ifndef PM_RESOLVE_JIT_H
#define PM_RESOLVE_JIT_H

#include "base/text.h"
#include "machine/view.h"
#include "resolve/frame.h"
#include "resolve/jit_options.h"

/** One for each recording. Any thread may use it, and it reads files when they are first needed. */
struct pm_jit;
/** One for each thread. It remembers names, so that most lookups take no lock. */
struct pm_jit_cache;

struct pm_error *pm_jit_new(const struct pm_jit_options *options, struct pm_jit **out);
void pm_jit_free(struct pm_jit *jit);
/** Takes every record except samples, in time order and before later samples are looked up. */
struct pm_error *pm_jit_add_record(struct pm_jit *jit, const struct pm_record *record);

struct pm_error *pm_jit_cache_new(struct pm_jit *jit, struct pm_jit_cache **out);
void pm_jit_cache_free(struct pm_jit_cache *cache);

/** The times at which some names hold, both included. */
struct pm_jit_span {
	uint64_t from_ns;
	uint64_t until_ns;
};

/**
 * *out is the code at @vaddr (one byte back for a return address), or NULL. It lives as long as the
 * pm_jit. Its module stands for the file that named it, and has no valid index. @span is
 * narrowed to the times at which the answer is the same.
 */
struct pm_error *pm_jit_lookup(struct pm_jit_cache *cache, const struct pm_view *view,
			       const struct pm_module *module, uint64_t vaddr, uint64_t time_ns,
			       struct pm_jit_span *span, const struct pm_named_code **out);

/** @name is perf-PID.map or jit-PID.dump, with the recorded pid. @fd is lent. */
typedef struct pm_error *pm_jit_file_visitor(void *context, const char *name, int fd);
/** Visits the files that were read, by pid, once the lookups are over. */
struct pm_error *pm_jit_visit_files(struct pm_jit *jit, pm_jit_file_visitor *visit, void *context);

#endif
