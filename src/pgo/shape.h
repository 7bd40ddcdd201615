/*
 * The *shape* of a function is what both a profile and a build tell about its source: which lines
 * have code, counted from its declaration, and what they call. All copies of a function, inlined or
 * not, add to one shape, so it hardly depends on how the build was optimized.
 */
#ifndef PM_PGO_SHAPE_H
#define PM_PGO_SHAPE_H

#include "base/map.h"
#include "object/binary.h"
#include "profile/compiler_profile.h"

#define PM_NO_FUNCTION UINT32_MAX

enum pm_line_fact_kind {
	PM_HAS_CODE,	   /* every line that has any fact starts with this one */
	PM_HAS_BLOCKS,	   /* the line has several, which discriminators tell apart */
	PM_HAS_CALL,	   /* inlined or not; the value is a function */
	PM_HAS_OTHER_CALL, /* through a pointer, or to another binary */
	PM_HAS_COLUMN,	   /* the value is a column with code; only builds have these */
};

struct pm_line_fact {
	uint32_t function;
	uint16_t offset;
	uint16_t kind;
	uint32_t value;
};

struct pm_shape {
	const struct pm_line_fact *facts; /* by offset and kind; set by pm_shapes_finish() */
	size_t fact_count;
	uint64_t checksum;	   /* with probes; else 0 */
	uint64_t stem;		   /* remembered by pm_shapes_stem() */
	uint32_t declaration_line; /* in a build; else 0 */
	bool has_own_counts;	   /* in a profile: it is there not only inlined or as a callee */
};

/** The shapes of all functions. All zeros is empty. One thread uses it at a time. */
struct pm_shapes {
	struct pm_interner names;
	PM_VECTOR(struct pm_shape) functions; /* by name */
	PM_VECTOR(struct pm_line_fact) facts;
	struct pm_map known_facts;
	struct pm_map checksums; /* of a build: a set, as binaries may have namesakes */
	bool is_of_profile;	 /* so a function that is absent may just not have run */
	unsigned compilers;	 /* of a build: a bit for each enum pm_compiler */
};

/** How the names and lines of a build are to be read. */
struct pm_shape_options {
	const struct pm_compiler_profile *like; /* one with no compiler stands for Go's */
	bool has_columns;
};

/** Adds a binary's functions. Call pm_shapes_finish() after the last. */
struct pm_error *pm_shapes_add_build(struct pm_shapes *shapes, struct pm_binary *binary,
				     const struct pm_shape_options *options);
/**
 * Fills in the empty @shapes, whose ids are then those of the profile's names. Functions with less
 * than @least_share of the counts get no facts.
 */
struct pm_error *pm_shapes_of_profile(struct pm_shapes *shapes,
				      const struct pm_compiler_profile *profile,
				      double least_share);
void pm_shapes_finish(struct pm_shapes *shapes);
void pm_shapes_fini(struct pm_shapes *shapes);

struct pm_error *pm_shapes_add_function(struct pm_shapes *shapes, const char *name, size_t length,
					uint32_t *out);
/** Passes over lines above the declaration, which come from other files or from none. */
struct pm_error *pm_shapes_add_fact(struct pm_shapes *shapes, uint32_t function, uint32_t offset,
				    enum pm_line_fact_kind kind, uint32_t value);

/** With probes: whether @function, or any of its namesakes in a build, has this control flow. */
bool pm_shapes_has_checksum(const struct pm_shapes *shapes, uint32_t function, uint64_t checksum);
struct pm_error *pm_shapes_add_checksum(struct pm_shapes *shapes, uint32_t function,
					uint64_t checksum);

/** A number for a function's *stem*: its readable name, which has none of the hashes below. */
uint64_t pm_shapes_stem(struct pm_shapes *shapes, uint32_t function);
/** Rust's names have a hash of the crate's version, and Clang's ".__uniq" one of the file's path.
 */
bool pm_name_has_hash(const char *name);

/** Lends the facts of one line, and returns how many there are. */
size_t pm_shape_line(const struct pm_shape *shape, uint32_t offset,
		     const struct pm_line_fact **out);

#define PM_FACTS_EACH(fact, first, count) \
	for (const struct pm_line_fact *fact = (first); fact && fact < (first) + (count); fact++)

#endif
