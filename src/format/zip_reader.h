/*
 * Reads the members of a zip archive, in any order and from any thread.
 *
 * This uses libzip, although libarchive unpacks all other inputs. libarchive can only step from one
 * member to the next: 1,000 small members out of order took it 1.8 s of CPU, and libzip 0.03 s. In
 * the C locale, it also gives no name for a member whose name is not ASCII.
 */
#ifndef PM_FORMAT_ZIP_READER_H
#define PM_FORMAT_ZIP_READER_H

#include "base/input.h"

struct pm_zip_reader;

/** What pm_zip_reader_share() finds members by. Of several that match, it takes the first. */
enum pm_zip_key { PM_ZIP_BY_PATH, PM_ZIP_BY_BASE_NAME };

/** It keeps a descriptor of its own, so @input may be closed. */
struct pm_error *pm_zip_reader_open(struct pm_input *input, enum pm_zip_key key,
				    struct pm_zip_reader **out);
void pm_zip_reader_close(struct pm_zip_reader *zip);
PM_DEFINE_AUTO(pm_zip_reader, pm_zip_reader_close)
/** The members as the companions of an input. The archive stays open until those are freed. */
struct pm_companions *pm_zip_reader_share(struct pm_zip_reader *zip);

size_t pm_zip_reader_count(const struct pm_zip_reader *zip);
/** With slashes between folders, whatever wrote the archive. It may be anything, ".." included. */
const char *pm_zip_reader_name(const struct pm_zip_reader *zip, size_t index);
uint64_t pm_zip_reader_size(const struct pm_zip_reader *zip, size_t index);

/** Writes a member to @fd, and gives that the member's time. */
struct pm_error *pm_zip_reader_extract(struct pm_zip_reader *zip, size_t index, int fd);
/** The same into a new scratch file, which the caller closes. */
struct pm_error *pm_zip_reader_unpack(struct pm_zip_reader *zip, size_t index, int *out_fd);

#endif
