/* The sort keys of `report`: what each one groups samples by, and how its column reads. */
#ifndef PM_INSPECT_REPORT_KEYS_H
#define PM_INSPECT_REPORT_KEYS_H

#include "base/architecture.h"
#include "base/buffer.h"

#define PM_MAX_SORT_KEYS 32

/** What a key looks at. */
enum pm_key_subject {
	/* Addresses, of which a key shows one aspect. */
	PM_KEY_CODE, /* the sample's own, and with children each of its callers' */
	PM_KEY_BRANCH_FROM,
	PM_KEY_BRANCH_TO,
	PM_KEY_DATA,
	/* Texts. */
	PM_KEY_COMM,
	PM_KEY_CGROUP,
	PM_KEY_TRACE,
	PM_KEY_PARENT, /* the innermost function of the stack that matches --parent */
	/* Numbers. */
	PM_KEY_THREAD,
	PM_KEY_PROCESS,
	PM_KEY_SOCKET,
	PM_KEY_TIME,
	PM_KEY_CPU,
	PM_KEY_BRANCH_FLAGS,
	PM_KEY_DATA_SOURCE,
	PM_KEY_WEIGHT,
	PM_KEY_INSTRUCTION_LATENCY,
	PM_KEY_STAGE_CYCLES,
	PM_KEY_PHYSICAL_ADDRESS,
	PM_KEY_DATA_PAGE_SIZE,
	PM_KEY_CODE_PAGE_SIZE,
	PM_KEY_DATA_ADDRESS, /* without the bits of `detail` */
	PM_KEY_TRANSACTION,
	PM_KEY_CGROUP_ID,
	PM_KEY_SUBJECT_COUNT,
};

enum pm_aspect {
	PM_ASPECT_OBJECT,
	PM_ASPECT_SYMBOL,
	PM_ASPECT_ADDRESS, /* the symbol and the distance from it */
	PM_ASPECT_LINE,
	PM_ASPECT_FILE,
	PM_ASPECT_SYMBOL_SIZE,
	PM_ASPECT_OBJECT_SIZE,
	PM_ASPECT_PARENT, /* its symbol, if that matches --parent */
	PM_ASPECT_GRAPH,  /* its name in a call graph */
	PM_ASPECT_COUNT,
};

struct pm_sort_key {
	const char *name;
	const char *title;
	enum pm_key_subject subject;
	unsigned detail; /* enum pm_aspect, enum pm_source_part, or a mask of branch flags */
	uint8_t least_width;
	bool is_summed; /* shows its value times the row's samples */
	const char *x86_title;
	const char *powerpc_title;
};

struct pm_sort_order {
	size_t count;
	const struct pm_sort_key *keys[PM_MAX_SORT_KEYS];
};

/** Adds the key @name, unless @order has it already. */
struct pm_error *pm_sort_order_add(struct pm_sort_order *order, const char *name,
				   size_t *out_index);
bool pm_sort_order_has(const struct pm_sort_order *order, enum pm_key_subject subject);

const char *pm_sort_key_title(const struct pm_sort_key *key, enum pm_architecture architecture);
/** The sample fields of which an event needs one for this key, and the flag that records them. */
uint64_t pm_sort_key_needs(const struct pm_sort_key *key, const char **out_record_flag);
/** Appends the value of a key on numbers, for a row of @samples. */
void pm_sort_key_put_number(const struct pm_sort_key *key, uint64_t value, uint64_t samples,
			    struct pm_buffer *out);

static inline bool pm_sort_key_is_number(const struct pm_sort_key *key)
{
	return key->subject >= PM_KEY_THREAD;
}

#endif
