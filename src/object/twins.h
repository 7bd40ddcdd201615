/*
 * Sandboxes and containers show one build under a new path each time. Each such copy is a binary of
 * its own, since other files may lie beside it. But where it would read the same symbols or debug
 * info as its *twin*, the first file of that build, it uses those of the twin.
 */
#ifndef PM_OBJECT_TWINS_H
#define PM_OBJECT_TWINS_H

#include "object/binary_parts.h"

enum pm_twin_purpose { PM_FOR_SYMBOLS, PM_FOR_SOURCE };

/** Whether @own, which @binary would read, has what @twins has, which its twin would read. */
bool pm_binary_reads_like_twin(const struct pm_binary *binary, enum pm_twin_purpose purpose,
			       const struct pm_elf_file *own, const struct pm_elf_file *twins);

#endif
