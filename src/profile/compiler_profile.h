/*
 * Counts by source line and inline chain, as compilers read them. All zeros is an empty one. One
 * thread uses it at a time. Things are named by their index; the vectors move as they grow.
 *
 * An instance is a function, or a copy of one that was inlined at a line of another instance. In a
 * probe-based profile a probe's id stands in for the line offset. In a context-sensitive one, a
 * function appears once for each chain of callers.
 */
#ifndef PM_PROFILE_COMPILER_PROFILE_H
#define PM_PROFILE_COMPILER_PROFILE_H

#include "base/buffer.h"
#include "base/interner.h"

#define PM_NO_INSTANCE UINT32_MAX
#define PM_NO_CONTEXT UINT32_MAX
/** The deepest nesting of instances, and the most callers in a context. */
#define PM_MAX_PROFILE_DEPTH 1000
#define PM_MAX_LINE_OFFSET 0xffff

enum pm_compiler { PM_COMPILER_UNKNOWN, PM_COMPILER_LLVM, PM_COMPILER_GCC };

enum pm_compiler_trait {
	PM_TRAIT_FLOW_SENSITIVE = 1 << 0, /* discriminators are whole, not just their base */
	PM_TRAIT_PROBES = 1 << 1,
	PM_TRAIT_CONTEXTS = 1 << 2,
	PM_TRAIT_PREINLINED = 1 << 3,
	PM_TRAIT_PARTIAL = 1 << 4,	/* what is missing may still be hot */
	PM_TRAIT_HASHED_NAMES = 1 << 5, /* each name is its pm_name_hash() in decimal */
	PM_TRAIT_UNIQUE_NAMES = 1 << 6, /* some hashed name had ".__uniq." in it */
};

enum pm_instance_attribute {
	PM_INSTANCE_WAS_INLINED = 1,
	PM_INSTANCE_SHOULD_BE_INLINED = 2,
	PM_INSTANCE_COPIED_INTO_BASE = 4,
};

struct pm_line_key {
	uint32_t offset; /* from the line that declares the function */
	uint32_t discriminator;
};

struct pm_caller {
	uint32_t name;
	struct pm_line_key site;
};

struct pm_call_target {
	uint32_t line;
	uint32_t name;
	uint64_t count;
};

struct pm_line_count {
	uint32_t instance;
	struct pm_line_key key;
	uint64_t count; /* 0 means cold, where a missing line means unknown */

	/* Set by pm_compiler_profile_order(). */
	const struct pm_call_target **targets; /* by falling count, then name */
	size_t target_count;
};

struct pm_instance {
	uint32_t parent; /* lower than its own index, or PM_NO_INSTANCE */
	struct pm_line_key site;
	uint32_t name;
	uint32_t context;
	uint32_t depth;
	uint32_t attributes; /* enum pm_instance_attribute */
	uint64_t total;	     /* inlined instances included */
	uint64_t head;	     /* calls to it */
	uint64_t checksum;   /* of its control flow, with probes */
	uint64_t first_ns;   /* when it was first sampled; 0 when unknown */

	/* Set by pm_compiler_profile_order(). */
	const struct pm_line_count **lines; /* by key */
	size_t line_count;
	const struct pm_instance **inlined; /* by site, then name */
	size_t inlined_count;
};

#define PM_CUTOFF_COUNT 16
/** The cutoff at 99%, where LLVM draws the line between hot and warm. */
#define PM_HOT_CUTOFF 11

/** The largest counts that together make up a share of the total. */
struct pm_cutoff {
	uint32_t per_million;
	uint64_t smallest_count;
	uint64_t line_count;
};

/** The distribution of a profile's counts, from which compilers take their hot threshold. */
struct pm_compiler_summary {
	uint64_t total;
	uint64_t largest_count;
	uint64_t largest_head;
	uint64_t line_count;
	uint64_t function_count;
	struct pm_cutoff cutoffs[PM_CUTOFF_COUNT];
};

struct pm_compiler_profile {
	enum pm_compiler compiler;
	unsigned traits;	   /* enum pm_compiler_trait */
	uint32_t gcov_version;	   /* the highest that was read, or the one to write; else 0 */
	uint64_t stale_instances;  /* left out of a merge for having another checksum */
	bool mixes_discriminators; /* a merge added flow-sensitive ones to plain ones */

	struct pm_interner names;
	struct pm_interner contexts;	 /* arrays of struct pm_caller, outermost first */
	struct pm_interner cold_symbols; /* functions of the binary that never ran */
	PM_VECTOR(struct pm_instance) instances;
	PM_VECTOR(struct pm_line_count) lines;
	PM_VECTOR(struct pm_call_target) targets;

	/* Set by pm_compiler_profile_order(). */
	const struct pm_instance **functions; /* by falling total, then context and name */
	size_t function_count;

	struct pm_compiler_summary summary; /* set by pm_compiler_profile_summarize() */

	struct pm_id_index instance_index;
	struct pm_id_index line_index;
	struct pm_id_index target_index;
	struct pm_interner file_names;
	PM_VECTOR(uint32_t) files; /* by name */
	struct pm_arena order;
};

/* Each of these finds what it names, or adds it with counts of 0. */
struct pm_error *pm_compiler_add_function(struct pm_compiler_profile *profile, uint32_t name,
					  uint32_t *out);
struct pm_error *pm_compiler_add_context(struct pm_compiler_profile *profile, uint32_t name,
					 const struct pm_caller *callers, size_t caller_count,
					 uint32_t *out);
struct pm_error *pm_compiler_add_inlined(struct pm_compiler_profile *profile, uint32_t parent,
					 struct pm_line_key site, uint32_t name, uint32_t *out);
/** Adds @count to a line, but not to any total. @out may be NULL. */
struct pm_error *pm_compiler_add_line(struct pm_compiler_profile *profile, uint32_t instance,
				      struct pm_line_key key, uint64_t count, uint32_t *out);
struct pm_error *pm_compiler_add_target(struct pm_compiler_profile *profile, uint32_t line,
					uint32_t name, uint64_t count);
void pm_compiler_profile_drop_targets(struct pm_compiler_profile *profile);
/** Adds @count to the totals of @instance and of those around it. */
void pm_compiler_add_total(struct pm_compiler_profile *profile, uint32_t instance, uint64_t count);

/** Says which source file defines @name. With "", or with two base names, none is known. */
struct pm_error *pm_compiler_set_file(struct pm_compiler_profile *profile, uint32_t name,
				      const char *file);
/** "" when no one file is known, and NULL when nothing was said. */
const char *pm_compiler_file_of(const struct pm_compiler_profile *profile, uint32_t name);

static inline const char *pm_compiler_name_text(const struct pm_compiler_profile *profile,
						uint32_t name)
{
	return pm_interner_string(&profile->names, name);
}

/** Lends the callers of @instance and returns how many there are. */
size_t pm_compiler_callers_of(const struct pm_compiler_profile *profile,
			      const struct pm_instance *instance, const struct pm_caller **out);
/** Appends "f", or in a context-sensitive profile "[main:3.1 @ f]". */
void pm_compiler_put_title(const struct pm_compiler_profile *profile,
			   const struct pm_instance *function, struct pm_buffer *out);
/** Appends "3", or "3.1" with a discriminator. */
void pm_line_key_put(struct pm_line_key key, struct pm_buffer *out);
int pm_line_key_compare(struct pm_line_key a, struct pm_line_key b);

/** The whole key as one number, in the order of pm_line_key_compare(). */
static inline uint64_t pm_line_key_word(struct pm_line_key key)
{
	return (uint64_t)key.offset << 32 | key.discriminator;
}

/** Orders two functions by their callers and their names. */
int pm_compiler_compare_contexts(const struct pm_compiler_profile *profile,
				 const struct pm_instance *a, const struct pm_instance *b);
/** Sets the sorted lists, which hold until something is added. */
struct pm_error *pm_compiler_profile_order(struct pm_compiler_profile *profile, unsigned jobs);
/** Sets `summary`, unless it is set. After that, only a merge or an edit may change counts. */
struct pm_error *pm_compiler_profile_summarize(struct pm_compiler_profile *profile);

/** The names that a profile uses, numbered in sorted order as the binary formats have them. */
struct pm_name_table {
	PM_VECTOR(uint32_t) sorted;
	PM_VECTOR(uint32_t) places; /* in `sorted`, by name */
};

/** @table is all zeros before, and needs pm_name_table_fini() even after a failure. */
struct pm_error *pm_name_table_init(struct pm_name_table *table,
				    const struct pm_compiler_profile *profile);
void pm_name_table_fini(struct pm_name_table *table);

/** How a merge changes what it adds. Functions that come to share a name are summed. */
struct pm_compiler_edit {
	/** Optional: appends the name to use. Appending nothing leaves that function out. */
	void (*rename)(const void *context, const char *name, struct pm_buffer *out);
	const void *context;
	/** Optional: changes the key of a line of the function @name. False leaves the line out. */
	bool (*move)(const void *context, uint32_t name, struct pm_line_key *key);
	bool drops_contexts;
	uint64_t smallest_context; /* a function with a lower total loses its callers */
};

/** Adds @weight times @part to @sum, or fails if they are unlike. @edit may be NULL. */
struct pm_error *pm_compiler_profile_merge(struct pm_compiler_profile *sum,
					   const struct pm_compiler_profile *part, uint64_t weight,
					   const struct pm_compiler_edit *edit);
/** Replaces @profile with an edited copy. After a failure it is incomplete. */
struct pm_error *pm_compiler_profile_edit(struct pm_compiler_profile *profile,
					  const struct pm_compiler_edit *edit);
/** Whether any line has a count above 0. */
bool pm_compiler_profile_has_lines(const struct pm_compiler_profile *profile);
/** Whether any line, total or head count is above 0. */
bool pm_compiler_profile_has_counts(const struct pm_compiler_profile *profile);
void pm_compiler_profile_fini(struct pm_compiler_profile *profile);

/** What LLVM calls a GUID: the first eight bytes of the name's MD5. */
uint64_t pm_name_hash(const char *name);

#endif
