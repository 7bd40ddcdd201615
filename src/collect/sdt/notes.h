/* SystemTap's statically defined probes, as the notes of an ELF file describe them. */
#ifndef PM_COLLECT_SDT_NOTES_H
#define PM_COLLECT_SDT_NOTES_H

#include "base/architecture.h"
#include "base/buffer.h"

/** One place in the code; a probe has as many as it was inlined. Valid during the call. */
struct pm_sdt_site {
	const char *provider;
	const char *name;
	const char *arguments; /* such as "-4@%edi 8@16(%rsp)" */
	enum pm_architecture architecture;
	uint64_t file_off;
	uint64_t semaphore_file_off; /* 0 when the probe has none */
};

typedef struct pm_error *pm_sdt_visitor(void *context, const struct pm_sdt_site *site);

/** A file that is not ELF has no probes. */
struct pm_error *pm_sdt_notes_read(int fd, uint64_t size, pm_sdt_visitor *visit, void *context);

/**
 * Appends the site's arguments as uprobe_events spells them: " arg1=%di:s32 arg2=+16(%sp):u64".
 * Returns how many it left out because uprobes cannot express them.
 */
unsigned pm_sdt_put_arguments(const struct pm_sdt_site *site, struct pm_buffer *out);

#endif
