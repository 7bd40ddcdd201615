/* Feature sections: the tables after a file's data, which a pipe carries as records. */
#ifndef PM_PERFDATA_FEATURES_H
#define PM_PERFDATA_FEATURES_H

#include "perfdata/header.h"

/** As perf's header listing spells it. NULL for a feature that we do not know. */
const char *pm_feature_name(unsigned feature);

/**
 * Keeps a section, whose @bytes must lie in the header's arena, and decodes what the header has
 * fields for. A damaged one is noted and costs only itself.
 */
struct pm_error *pm_feature_add(struct pm_header *header, unsigned feature, const uint8_t *bytes,
				size_t size);

/** A cursor over a section, which is empty if the recording lacks that. */
static inline struct pm_cursor pm_feature_cursor(const struct pm_header *header, unsigned feature)
{
	return pm_cursor_over(header->features[feature].bytes, header->features[feature].size,
			      header->swap);
}

/** A string as features store it: a 32-bit length, then padded text. "" if it has no NUL. */
const char *pm_feature_string(struct pm_cursor *cursor);
/** Appends a list of those, which starts with a 32-bit count, as far as it is whole. */
struct pm_error *pm_feature_strings(struct pm_cursor *cursor, pm_string_list *out);

/** Adds one entry of the build-id table, which is also the form of a BUILD_ID record. */
struct pm_error *pm_feature_add_build_id(struct pm_header *header, struct pm_cursor *entry);

#endif
