/* The names of the members of a `perfmill archive`. None is ever used as a path on disk. */
#ifndef PM_OBJECT_SEARCH_ARCHIVE_MEMBERS_H
#define PM_OBJECT_SEARCH_ARCHIVE_MEMBERS_H

#include <inttypes.h>

/* The first member, which lists the others for people. The number is that of the layout. */
#define PM_ARCHIVE_CONTENTS "perfmill-archive-1.txt"
#define PM_ARCHIVE_RECORDING "perf.data"
/* The files that have an id, as .build-id/xx/yyyy/NAME in this folder: a cache that perf reads. */
#define PM_ARCHIVE_CACHE ".debug"
/* By the id of the unit. */
#define PM_ARCHIVE_DWO_FORMAT "dwo/%016" PRIx64 ".dwo"
/* By the pid of a guest's hypervisor, or -1 for the host; and then numbered from 0. */
#define PM_ARCHIVE_KALLSYMS_FORMAT "kallsyms/%" PRId64 ".%u"
#define PM_ARCHIVE_MAX_KALLSYMS 4

#endif
