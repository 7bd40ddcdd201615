/* Paths as a process sees them whose root folder is not ours, such as one in a container. */
#ifndef PM_OS_ROOT_H
#define PM_OS_ROOT_H

/**
 * Opens with O_PATH what @path leads to. No link and no ".." leads out of the folder @root_fd, as
 * they would in a plain path below it. A relative @path starts at @start_fd. -1 when there is none.
 */
int pm_root_resolve(int root_fd, int start_fd, const char *path);

#endif
