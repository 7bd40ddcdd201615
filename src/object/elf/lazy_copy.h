/*
 * A private copy of a file, made piece by piece as the pieces are first needed.
 *
 * Reading a mapped file raises SIGBUS once the file has shrunk, as it does while `cp` overwrites
 * it. A library may not catch that signal, so it reads a copy. Like a mapping, the copy holds no
 * descriptor and outlives the file's name. Any thread may use one.
 */
#ifndef PM_OBJECT_ELF_LAZY_COPY_H
#define PM_OBJECT_ELF_LAZY_COPY_H

#include "base/error.h"

struct pm_lazy_copy;

/**
 * The copy goes to @bytes, which has room for @size. Both it and @fd stay the caller's. The first
 * page is fetched at once.
 */
struct pm_error *pm_lazy_copy_new(int fd, size_t size, uint8_t *bytes, struct pm_lazy_copy **out);
/**
 * The same without a mapping, of which a process may have only some 65,000: it opens @path again
 * for each fetch. *@out is NULL unless @fd is the file at @path.
 */
struct pm_error *pm_lazy_copy_by_path(int fd, const char *path, size_t size, uint8_t *bytes,
				      struct pm_lazy_copy **out);
void pm_lazy_copy_free(struct pm_lazy_copy *copy);
/** Makes a range within the file valid in the copy. Fails if the file has changed meanwhile. */
struct pm_error *pm_lazy_copy_fetch(struct pm_lazy_copy *copy, size_t file_off, size_t size);

#endif
