/* perfcollect's groups of runtime events, as EventPipe keywords and as LTTng event names. */
#ifndef PM_COLLECT_COMMON_PRESETS_H
#define PM_COLLECT_COMMON_PRESETS_H

#include "base/buffer.h"

/* Each is a list of groups. */
#define PM_PRESET_DEFAULT                                                               \
	"Threading,ThreadTransfer,No,Exception,Contention,Jit,NGen,Loader,Compilation," \
	"GCCollectOnly,PrivateGCCollectOnly,PrivateBinding,PrivateMulticoreJit"
#define PM_PRESET_GC_COLLECT_ONLY "GCCollectOnly,PrivateGCCollectOnly,Exception"
#define PM_PRESET_GC_ONLY "GC,PrivateGC,Jit,Loader,Exception"
#define PM_PRESET_GC_WITH_HEAP "GC,GCHeapSurvivalAndMovement"

/** All zeros selects nothing. */
struct pm_event_choice {
	uint64_t keywords;
	uint64_t private_keywords;
	bool is_verbose;
	bool has_process_lifetime;     /* the kernel's exec and exit events */
	struct pm_buffer lttng_events; /* with commas between; they may have wildcards */
};

/** Adds groups, named in short or as perfcollect does, in any case, with commas between. */
struct pm_error *pm_event_choice_add_groups(struct pm_event_choice *selection, const char *names);
/** Adds LTTng events, with commas between. */
void pm_event_choice_add_events(struct pm_event_choice *selection, const char *events);
/** Appends the short names of the groups, as lines for --help. */
void pm_event_choice_put_groups(struct pm_buffer *out);
void pm_event_choice_fini(struct pm_event_choice *selection);

#endif
