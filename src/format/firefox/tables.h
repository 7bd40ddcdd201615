/* The tables of one thread. Entries are numbered as its samples first use them. */
#ifndef PM_FORMAT_FIREFOX_TABLES_H
#define PM_FORMAT_FIREFOX_TABLES_H

#include "base/gzip.h"
#include "base/json.h"
#include "profile/stacks.h"

#define PM_FIREFOX_NULL UINT32_MAX

enum pm_firefox_category {
	PM_FIREFOX_OTHER,
	PM_FIREFOX_USER,
	PM_FIREFOX_KERNEL,
	PM_FIREFOX_JIT,
	PM_FIREFOX_BLOCKED,
	PM_FIREFOX_PREEMPTED,
};

/** Where the JSON goes. The first failure is kept, and ends all work. */
struct pm_firefox_sink {
	struct pm_gzip gzip;
	struct pm_buffer text;
	struct pm_json json;
	struct pm_error *error;
	struct pm_interner libraries; /* modules, as the threads first use them */
};

/** An id in a thread's table. It is valid if it has the number of the thread at hand. */
struct pm_firefox_id {
	uint32_t thread;
	uint32_t id;
};

struct pm_firefox_step {
	uint32_t location;
	uint32_t node;
};

/** Start from { PROFILE }. */
struct pm_firefox_tables {
	const struct pm_stack_profile *profile;
	uint32_t thread;
	PM_VECTOR(uint32_t) node_of_sample;
	PM_VECTOR(struct pm_firefox_id) node_of_stack;
	PM_VECTOR(struct pm_firefox_id) frame_of_location; /* its outermost; the others follow */
	struct pm_interner strings;
	struct pm_interner resources;
	struct pm_interner functions;
	struct pm_interner symbols;
	PM_VECTOR(struct pm_firefox_frame) frames;
	PM_VECTOR(struct pm_firefox_node) nodes;
	struct pm_id_index node_index; /* of those that are no first child */
	size_t indexed_nodes;
	/* Of the last stack, which the next one mostly shares. */
	PM_VECTOR(struct pm_firefox_step) path;
	struct pm_buffer scratch;
};

/** Empties the tables for the next thread. */
struct pm_error *pm_firefox_tables_start(struct pm_firefox_tables *tables);
void pm_firefox_tables_fini(struct pm_firefox_tables *tables);

struct pm_error *pm_firefox_string(struct pm_firefox_tables *tables, const char *text,
				   uint32_t *out);
/** The entry of the stack table for the profile's @stack; PM_FIREFOX_NULL for an empty one. */
struct pm_error *pm_firefox_stack(struct pm_firefox_tables *tables, uint32_t stack, uint32_t *out);
/** Appends the entry for each of @stacks to `node_of_sample`. */
struct pm_error *pm_firefox_add_samples(struct pm_firefox_tables *tables, const uint32_t *stacks,
					size_t count);
/** Writes the tables as members of the thread's object. */
void pm_firefox_put_tables(const struct pm_firefox_tables *tables, struct pm_firefox_sink *sink);

/** Appends an element of an array, which is null for PM_FIREFOX_NULL. */
void pm_firefox_put_index(struct pm_firefox_sink *sink, uint32_t index);
/** Compresses the text so far, if there is enough of it. */
void pm_firefox_drain(struct pm_firefox_sink *sink);
/** A member with the printable form of @text. */
void pm_firefox_put_name(struct pm_firefox_sink *sink, const char *key, const char *text);

#endif
