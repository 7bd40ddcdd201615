#include "collect/common/presets.h"

#include <strings.h>

enum group_flag {
	PRIVATE = 1 << 0, /* of the runtime's private provider */
	VERBOSE = 1 << 1, /* some of its events need EventPipe's highest level */
	KERNEL = 1 << 2,
};

struct group {
	const char *name;
	const char *long_name; /* perfcollect's, after the provider's prefix */
	uint64_t keywords;
	unsigned flags;
	const char *events; /* for LTTng, with spaces between; "*" matches each version */
};

#define GC_COLLECTIONS                                                                      \
	"GCStart* GCEnd* GCTriggered GCSuspendEE* GCRestartEE* GCHeapStats* GCCreate* "     \
	"GCFreeSegment* GCTerminateConcurrentThread* GCFinalizers* GCMark* FinalizeObject " \
	"IncreaseMemoryPressure DecreaseMemoryPressure GCPerHeapHistory* GCGlobalHeapHistory*"
#define PRIVATE_GC_COLLECTIONS                                                            \
	"GCDecision* GCSettings* GCPerHeapHistory* GCGlobalHeapHistory* PrvGCMark* BGC* " \
	"GCFullNotify* PrvFinalizeObject PinPlugAtGCTime"

static const struct group groups[] = {
	{ "GC", "GCKeyword", 0x1, VERBOSE,
	  GC_COLLECTIONS " GCAllocationTick* GCJoin* PinObjectAtGCTime" },
	{ "GCCollectOnly", "GCKeyword_GCCollectOnly", 0x1, 0, GC_COLLECTIONS },
	{ "GCHandle", "GCHandleKeyword", 0x2, 0, "SetGCHandle DestroyGCHandle" },
	{ "Loader", "LoaderKeyword", 0x8, 0, "ModuleLoad* ModuleUnload*" },
	{ "Jit", "JitKeyword", 0x10, VERBOSE, "MethodJittingStarted*" },
	{ "NGen", "JitKeyword_NGenKeyword", 0x30, VERBOSE,
	  "MethodLoad* MethodUnload* MethodDC* DCStartCompleteV2 DCEndCompleteV2" },
	{ "Security", "SecurityKeyword", 0x400, 0,
	  "StrongNameVerification* AuthenticodeVerification*" },
	{ "AppDomainResourceManagement", "AppDomainResourceManagementKeyword", 0x800, 0,
	  "AppDomainMem* ThreadCreated ThreadTerminated ThreadDomainEnter" },
	{ "JitTracing", "JitTracingKeyword", 0x1000, VERBOSE,
	  "MethodJitInlining* MethodJitTailCall*" },
	{ "Interop", "InteropKeyword", 0x2000, 0, "ILStub*" },
	{ "Contention", "ContentionKeyword", 0x4000, 0, "Contention*" },
	{ "Exception", "ExceptionKeyword", 0x8000, 0, "Exception*" },
	{ "Threading", "ThreadingKeyword", 0x10000, 0,
	  "WorkerThread* IOThread* ThreadpoolSuspension* ThreadPoolWork* ThreadPoolIOPack "
	  "GCCreateConcurrentThread* GCTerminateConcurrentThread*" },
	{ "JittedMethodILToNativeMap", "JittedMethodILToNativeMapKeyword", 0x20000, VERBOSE,
	  "MethodILToNativeMap*" },
	{ "Type", "TypeKeyword", 0x80000, 0, "BulkType" },
	{ "GCHeapDump", "GCHeapDumpKeyword", 0x100000, 0,
	  "GCBulkRoot* GCBulkNode GCBulkEdge GCBulkRCW" },
	{ "GCSampledObjectAllocationHigh", "GCSampledObjectAllocationHighKeyword", 0x200000, 0,
	  "GCSampledObjectAllocationHigh" },
	{ "GCHeapSurvivalAndMovement", "GCHeapSurvivalAndMovementKeyword", 0x400000, 0,
	  "GCBulkSurvivingObjectRanges GCBulkMovedObjectRanges GCGenerationRange" },
	{ "GCSampledObjectAllocationLow", "GCSampledObjectAllocationLowKeyword", 0x2000000, 0,
	  "GCSampledObjectAllocationLow" },
	{ "Stack", "StackKeyword", 0x40000000, 0, "CLRStackWalk" },
	{ "ThreadTransfer", "ThreadingKeyword_ThreadTransferKeyword", 0x80000000, VERBOSE,
	  "ThreadPoolEnqueue ThreadPoolDequeue ThreadPoolIOEnqueue ThreadPoolIODequeue "
	  "ThreadCreating ThreadRunning" },
	{ "Debugger", "DebuggerKeyword", 0x100000000, 0,
	  "DebugIPCEvent* DebugExceptionProcessing*" },
	{ "CodeSymbols", "CodeSymbolsKeyword", 0x400000000, VERBOSE, "CodeSymbols" },
	{ "Compilation", "CompilationKeyword", 0x1000000000, 0, "TieredCompilation*" },
	{ "No", "NoKeyword", 0, 0,
	  "ExceptionThrown Contention RuntimeInformationStart EventSource" },
	{ "EventSource", "EventSource", 0, 0, "EventSource" },
	{ "PrivateGC", "GCPrivateKeyword", 0x1, PRIVATE | VERBOSE,
	  PRIVATE_GC_COLLECTIONS " GCOptimized* GCJoin*" },
	{ "PrivateGCCollectOnly", "GCPrivateKeyword_GCCollectOnly", 0x1, PRIVATE,
	  PRIVATE_GC_COLLECTIONS },
	{ "PrivateBinding", "BindingKeyword", 0x2, PRIVATE,
	  "Binding*Phase* Loader*Phase* FusionMessageEvent FusionErrorCodeEvent" },
	{ "PrivateFusion", "PrivateFusionKeyword", 0x8, PRIVATE, "Fusion*" },
	{ "PrivateLoaderHeap", "LoaderHeapPrivateKeyword", 0x10, PRIVATE | VERBOSE,
	  "AllocRequest" },
	{ "PrivateSecurity", "SecurityPrivateKeyword", 0x400, PRIVATE,
	  "*TransparencyComputation* EvidenceGenerated" },
	{ "PrivateInterop", "InteropPrivateKeyword", 0x2000, PRIVATE, "CCWRefCountChange*" },
	{ "PrivateGCHandle", "GCHandlePrivateKeyword", 0x4000, PRIVATE | VERBOSE,
	  "PrvSetGCHandle PrvDestroyGCHandle" },
	{ "PrivateMulticoreJit", "MulticoreJitPrivateKeyword", 0x20000, PRIVATE, "MulticoreJit*" },
	{ "PrivateDynamicTypeUsage", "DynamicTypeUsageKeyword", 0x20, PRIVATE,
	  "IInspectableRuntimeClassName WinRTUnbox CreateRCW RCWVariance *Casting CreateCCW "
	  "CCWVariance *MarshallingToNative *MarshallingToManaged GetTypeFrom* "
	  "GetEventHandlerForWinRTEvent" },
	{ "PrivatePerfTrack", "PerfTrackPrivateKeyword", 0x20000000, PRIVATE,
	  "ModuleRangeLoadPrivate" },
	{ "PrivateStack", "StackKeyword", 0x40000000, PRIVATE, "CLRStackWalkPrivate" },
	{ "PrivateStartup", "StartupKeyword", 0x80000000, PRIVATE,
	  "EEStartup* EEConfig* LdSysBases* ExecExe* Main* ApplyPolicy* LdLibShFolder* Prestub* "
	  "GetInstallation* OpenHModule* ExplicitBind* ParseXml* InitDefaultDomain* InitSecurity* "
	  "AllowBindingRedirs* FusionBinding* LoaderCatchCall* FusionInit* FusionAppCtx* "
	  "Fusion2EE* SecurityCatchCall*" },
	{ "PrivateNo", "NoKeyword", 0, PRIVATE, "NgenBindEvent FailFast" },
	{ "ProcessLifetime", "ProcessLifetimeKeyword", 0, KERNEL, "" },
};

static const char *provider_of(const struct group *group)
{
	if (group->flags & KERNEL)
		return "LTTng_Kernel";
	return group->flags & PRIVATE ? "DotNETRuntimePrivate" : "DotNETRuntime";
}

static bool is_called(const struct group *group, const char *name)
{
	const char *provider = provider_of(group);
	size_t length = strlen(provider);
	return !strcasecmp(name, group->name) ||
	       (!strncasecmp(name, provider, length) && name[length] == '_' &&
		!strcasecmp(name + length + 1, group->long_name));
}

/** LTTng refuses a list that names an event twice. */
static void add_event(struct pm_event_choice *selection, const char *event)
{
	struct pm_buffer *list = &selection->lttng_events;
	const char *first = pm_buffer_string(list);
	size_t length = strlen(event);
	for (const char *at = first; length && (at = strstr(at, event)); at++) {
		if ((at == first || at[-1] == ',') && (!at[length] || at[length] == ','))
			return;
	}
	pm_buffer_printf(list, "%s%s", list->size && length ? "," : "", event);
}

static void add_events(struct pm_event_choice *selection, const char *prefix, const char *events,
		       char separator)
{
	while (*events) {
		const char *end = strchrnul(events, separator);
		PM_SCOPED(pm_buffer) event = { 0 };
		pm_buffer_printf(&event, "%s%s%.*s", prefix, *prefix ? ":" : "",
				 (int)(end - events), events);
		add_event(selection, pm_buffer_string(&event));
		events = *end ? end + 1 : end;
	}
}

void pm_event_choice_add_events(struct pm_event_choice *selection, const char *events)
{
	add_events(selection, "", events, ',');
}

static struct pm_error *add_group(struct pm_event_choice *selection, const char *name)
{
	for (const struct group *group = groups; group < groups + PM_COUNTOF(groups); group++) {
		if (!is_called(group, name))
			continue;
		*(group->flags & PRIVATE ? &selection->private_keywords : &selection->keywords) |=
			group->keywords;
		selection->is_verbose |= (group->flags & VERBOSE) != 0;
		selection->has_process_lifetime |= (group->flags & KERNEL) != 0;
		add_events(selection, provider_of(group), group->events, ' ');
		/* perfcollect's "threading" is both of its groups about threads. */
		return strcasecmp(name, "Threading") ? NULL :
						       add_group(selection, "ThreadTransfer");
	}
	return pm_error_new(PM_EUSAGE, "there is no group of events '%s'; --help lists them", name);
}

struct pm_error *pm_event_choice_add_groups(struct pm_event_choice *selection, const char *names)
{
	PM_AUTO_FREE char *list = strdup(names);
	PM_TRY_ALLOC(list);
	char *rest;
	for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
		PM_TRY(add_group(selection, name));
	return pm_buffer_check(&selection->lttng_events);
}

void pm_event_choice_put_groups(struct pm_buffer *out)
{
	size_t line_start = out->size;
	for (size_t i = 0; i < PM_COUNTOF(groups); i++) {
		if (out->size - line_start + strlen(groups[i].name) > 90) {
			pm_buffer_char(out, '\n');
			line_start = out->size;
		}
		pm_buffer_printf(out, "%s %s", out->size == line_start ? " " : "", groups[i].name);
	}
	pm_buffer_char(out, '\n');
}

void pm_event_choice_fini(struct pm_event_choice *selection)
{
	pm_buffer_fini(&selection->lttng_events);
}
