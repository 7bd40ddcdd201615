/*
 * Reads the members of a zip archive, in any order. One thread uses it at a time.
 *
 * This uses libzip, although libarchive unpacks all other inputs. libarchive can only step from one
 * member to the next: 1,000 small members out of order took it 1.8 s of CPU, and libzip 0.03 s. In
 * the C locale, it also gives no name for a member whose name is not ASCII.
 */
#ifndef PM_FORMAT_ZIP_READER_H
#define PM_FORMAT_ZIP_READER_H

#include "base/input.h"

struct pm_zip_reader;

/** It keeps a descriptor of its own, so @input may be closed. */
struct pm_error *pm_zip_reader_open(struct pm_input *input, struct pm_zip_reader **out);
void pm_zip_reader_close(struct pm_zip_reader *zip);
PM_DEFINE_AUTO(pm_zip_reader, pm_zip_reader_close)

size_t pm_zip_reader_count(const struct pm_zip_reader *zip);
/** With slashes between folders, whatever wrote the archive. It may be anything, ".." included. */
const char *pm_zip_reader_name(const struct pm_zip_reader *zip, size_t index);
uint64_t pm_zip_reader_size(const struct pm_zip_reader *zip, size_t index);
/** The first member of this name, in any folder. */
bool pm_zip_reader_find(const struct pm_zip_reader *zip, const char *base_name, size_t *out);

/** Writes a member to @fd, and gives that the member's time. */
struct pm_error *pm_zip_reader_extract(struct pm_zip_reader *zip, size_t index, int fd);

#endif
