/*
 * A *pin* is an entry of a recording's build-id table that says what one mapped file was, where the
 * recorder did not. Its name, "[file MAJOR:MINOR:INODE:GENERATION]PATH", is that of no mapping, so
 * perf passes over it. Its id may be a build id, a fingerprint, or pm_pin_of_stale_path().
 */
#ifndef PM_MACHINE_PINS_H
#define PM_MACHINE_PINS_H

#include "object/module/module.h"
#include "perfdata/sections.h"

void pm_pin_put_name(const struct pm_module *module, struct pm_buffer *out);
bool pm_pin_has_name(const struct pm_build_id_entry *entry);
/** Appends the entry to a build-id section. */
void pm_pin_pack(struct pm_packer *section, const struct pm_module *module,
		 const struct pm_build_id *id);

/** Says no more than that the file at the recorded path is another one. */
static inline struct pm_build_id pm_pin_of_stale_path(void)
{
	return pm_fingerprint_from(UINT64_MAX, UINT64_MAX, UINT64_MAX);
}

static inline bool pm_pin_is_of_stale_path(const struct pm_build_id *id)
{
	const struct pm_build_id stale = pm_pin_of_stale_path();
	return memcmp(id, &stale, sizeof(stale)) == 0;
}

#endif
