/*
 * The regular files of a tar archive, for reading in any order. libarchive goes through the archive
 * once, and each file is copied to a scratch file that has no name, so nothing is ever created
 * under a name that the archive gives. One thread uses it at a time.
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
/** The member as a stream, which costs no copy. It borrows from @tar. */
struct pm_error *pm_tar_open_stream(const struct pm_tar *tar, size_t index, struct pm_input **out);
/**
 * The member as a seekable input called @name, which takes over @tar, even on failure. The other
 * members are its companions: first those in its own folder, and else any with the wanted name.
 */
struct pm_error *pm_tar_into_input(struct pm_tar *tar, size_t index, const char *name,
				   struct pm_input **out);

#endif
