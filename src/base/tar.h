/*
 * The regular files of a tar archive. They are copied to scratch files without a name, so nothing
 * is ever created under a name that the archive gives. One thread uses it at a time.
 */
#ifndef PM_BASE_TAR_H
#define PM_BASE_TAR_H

#include "base/input.h"
#include "base/notes.h"

struct pm_tar;

bool pm_tar_recognizes(const struct pm_input *input);
/** Reads @input to its end. A cut is noted as damage in @notes. */
struct pm_error *pm_tar_read(struct pm_input *input, struct pm_notes *notes, struct pm_tar **out);
void pm_tar_free(struct pm_tar *tar);
PM_DEFINE_AUTO(pm_tar, pm_tar_free)

size_t pm_tar_count(const struct pm_tar *tar);
const char *pm_tar_name(const struct pm_tar *tar, size_t index);
/** A time by which the member was written. */
int64_t pm_tar_written_at_ns(const struct pm_tar *tar, size_t index);
/** Finds @name in the folder of member @neighbour, or else any member with that base name. */
bool pm_tar_find(const struct pm_tar *tar, size_t neighbour, const char *name, size_t *out_index);

/** A regular file that holds the member. The caller closes it. */
struct pm_error *pm_tar_open_file(const struct pm_tar *tar, size_t index, int *out_fd);
/** The member as a stream, which costs no copy. It borrows from @tar. */
struct pm_error *pm_tar_open_stream(const struct pm_tar *tar, size_t index, struct pm_input **out);

#endif
