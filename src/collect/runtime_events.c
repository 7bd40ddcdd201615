#include "collect/runtime_events.h"

#include "base/text.h"

#define MAX_FIELDS 10
#define GC_START 1
#define GC_HEAP_STATS 4
#define HEAP_STATS_V1_SIZE 94

/*
 * A later version of an event only adds fields at the end, and PerfView drops the versions that it
 * has not heard of. So an event is written as the newest version here that is not newer than it.
 *
 * Each field is a letter and a name: b, h, w and q are unsigned integers of 1, 2, 4 and 8 bytes, i
 * is a signed one of 4, p a pointer, d a double and s a string. LTTng has room for ten fields only,
 * so the runtime gives it larger events, and those with arrays, as one run of bytes: PACKED.
 */
struct layout {
	uint16_t id;
	uint8_t version;
	const char *name;
	const char *fields;
};

#define PACKED NULL
#define CLR "hClrInstanceID"
#define WORKERS "wActiveWorkerThreadCount wRetiredWorkerThreadCount " CLR
#define IO_THREADS "wIOThreadCount wRetiredIOThreads " CLR
#define HANDLER "qEntryEIP qMethodID sMethodName " CLR
#define METHOD "qMethodID qModuleID qMethodStartAddress wMethodSize wMethodToken wMethodFlags " CLR
#define OVERLAPPED "pNativeOverlapped pOverlapped "

/* By id, and then newest first. */
static const struct layout layouts[] = {
	{ 1, 2, "GCStart_V2", "wCount wDepth wReason wType " CLR " qClientSequenceNumber" },
	{ 1, 1, "GCStart_V1", "wCount wDepth wReason wType " CLR },
	{ 2, 1, "GCEnd_V1", "wCount wDepth " CLR },
	{ 3, 1, "GCRestartEEEnd_V1", CLR },
	{ 4, 1, "GCHeapStats_V1", PACKED },
	{ 5, 1, "GCCreateSegment_V1", "qAddress qSize wType " CLR },
	{ 6, 1, "GCFreeSegment_V1", "qAddress " CLR },
	{ 7, 1, "GCRestartEEBegin_V1", CLR },
	{ 8, 1, "GCSuspendEEEnd_V1", CLR },
	{ 9, 1, "GCSuspendEEBegin_V1", "wReason wCount " CLR },
	{ 10, 3, "GCAllocationTick_V3",
	  "wAllocationAmount wAllocationKind " CLR
	  " qAllocationAmount64 pTypeID sTypeName wHeapIndex pAddress" },
	{ 11, 1, "GCCreateConcurrentThread_V1", CLR },
	{ 12, 1, "GCTerminateConcurrentThread_V1", CLR },
	{ 13, 1, "GCFinalizersEnd_V1", "wCount " CLR },
	{ 14, 1, "GCFinalizersBegin_V1", CLR },
	{ 15, 0, "BulkType", PACKED },
	{ 16, 0, "GCBulkRootEdge", PACKED },
	{ 17, 0, "GCBulkRootConditionalWeakTableElementEdge", PACKED },
	{ 18, 0, "GCBulkNode", PACKED },
	{ 19, 0, "GCBulkEdge", PACKED },
	{ 21, 0, "GCBulkSurvivingObjectRanges", PACKED },
	{ 22, 0, "GCBulkMovedObjectRanges", PACKED },
	{ 23, 0, "GCGenerationRange",
	  "bGeneration pRangeStart qRangeUsedLength qRangeReservedLength " CLR },
	{ 29, 0, "FinalizeObject", "pTypeID pObjectID " CLR },
	{ 33, 0, "PinObjectAtGCTime", "pHandleID pObjectID qObjectSize sTypeName " CLR },
	{ 35, 0, "GCTriggered", "wReason " CLR },
	{ 44, 1, "IOThreadCreate_V1", IO_THREADS },
	{ 45, 1, "IOThreadTerminate_V1", IO_THREADS },
	{ 50, 0, "ThreadPoolWorkerThreadStart", WORKERS },
	{ 51, 0, "ThreadPoolWorkerThreadStop", WORKERS },
	{ 54, 0, "ThreadPoolWorkerThreadAdjustmentSample", "dThroughput " CLR },
	{ 55, 0, "ThreadPoolWorkerThreadAdjustmentAdjustment",
	  "dAverageThroughput wNewWorkerThreadCount wReason " CLR },
	{ 56, 0, "ThreadPoolWorkerThreadAdjustmentStats", PACKED },
	{ 57, 0, "ThreadPoolWorkerThreadWait", WORKERS },
	{ 60, 0, "ThreadPoolWorkingThreadCount", "wCount " CLR },
	{ 61, 0, "ThreadPoolEnqueue", "pWorkID " CLR },
	{ 62, 0, "ThreadPoolDequeue", "pWorkID " CLR },
	{ 63, 0, "ThreadPoolIOEnqueue", OVERLAPPED "iMultiDequeues " CLR },
	{ 64, 0, "ThreadPoolIODequeue", OVERLAPPED CLR },
	{ 65, 0, "ThreadPoolIOPack", OVERLAPPED CLR },
	{ 70, 0, "ThreadCreating", "pID " CLR },
	{ 71, 0, "ThreadRunning", "pID " CLR },
	{ 80, 1, "ExceptionThrown_V1",
	  "sExceptionType sExceptionMessage pExceptionEIP wExceptionHRESULT hExceptionFlags " CLR },
	{ 81, 1, "ContentionStart_V1", "bContentionFlags " CLR },
	{ 91, 1, "ContentionStop_V1", "bContentionFlags " CLR " dDurationNs" },
	{ 91, 0, "ContentionStop", "bContentionFlags " CLR },
	{ 141, 2, "MethodLoad_V2", METHOD " qReJITID" },
	{ 141, 1, "MethodLoad_V1", METHOD },
	{ 142, 2, "MethodUnload_V2", METHOD " qReJITID" },
	{ 142, 1, "MethodUnload_V1", METHOD },
	{ 143, 2, "MethodLoadVerbose_V2", PACKED },
	{ 143, 1, "MethodLoadVerbose_V1", PACKED },
	{ 144, 2, "MethodUnloadVerbose_V2", PACKED },
	{ 144, 1, "MethodUnloadVerbose_V1", PACKED },
	{ 145, 1, "MethodJittingStarted_V1",
	  "qMethodID qModuleID wMethodToken wMethodILSize sMethodNamespace sMethodName "
	  "sMethodSignature " CLR },
	{ 152, 2, "ModuleLoad_V2", PACKED },
	{ 153, 2, "ModuleUnload_V2", PACKED },
	{ 187, 0, "RuntimeInformationStart", PACKED },
	{ 200, 0, "IncreaseMemoryPressure", "qBytesAllocated " CLR },
	{ 201, 0, "DecreaseMemoryPressure", "qBytesFreed " CLR },
	{ 202, 0, "GCMarkWithType", "wHeapNum " CLR " wType qBytes" },
	{ 203, 2, "GCJoin_V2", "wHeap wJoinTime wJoinType " CLR " wJoinID" },
	{ 204, 3, "GCPerHeapHistory_V3", PACKED },
	{ 205, 2, "GCGlobalHeapHistory_V2",
	  "qFinalYoungestDesired iNumHeaps wCondemnedGeneration wGen0ReductionCount wReason "
	  "wGlobalMechanisms " CLR " wPauseMode wMemoryPressure" },
	{ 250, 0, "ExceptionCatchStart", HANDLER },
	{ 251, 0, "ExceptionCatchStop", "" },
	{ 252, 0, "ExceptionFinallyStart", HANDLER },
	{ 253, 0, "ExceptionFinallyStop", "" },
	{ 254, 0, "ExceptionFilterStart", HANDLER },
	{ 255, 0, "ExceptionFilterStop", "" },
	{ 256, 0, "ExceptionThrownStop", "" },
	{ 280, 0, "TieredCompilationSettings", CLR " wFlags" },
	{ 281, 0, "TieredCompilationPause", CLR },
	{ 282, 0, "TieredCompilationResume", CLR " wNewMethodCount" },
	{ 283, 0, "TieredCompilationBackgroundJitStart", CLR " wPendingMethodCount" },
	{ 284, 0, "TieredCompilationBackgroundJitStop",
	  CLR " wPendingMethodCount wJittedMethodCount" },
};

/** A layout that has been declared to the CTF trace. */
struct class
{
	bool is_declared;
	uint32_t id;
	char letters[MAX_FIELDS + 1];
};

struct conversion {
	struct pm_ctf *ctf;
	struct pm_runtime_trace *trace;
	struct class classes[PM_COUNTOF(layouts)];
	struct pm_buffer payload;
};

static const struct layout *find_layout(const struct pm_nettrace_kind *kind)
{
	if (!pm_text_equal(kind->provider, PM_RUNTIME_PROVIDER))
		return NULL;
	for (size_t i = 0; i < PM_COUNTOF(layouts) && layouts[i].id <= kind->id; i++) {
		if (layouts[i].id == kind->id && layouts[i].version <= kind->version)
			return &layouts[i];
	}
	return NULL;
}

static struct pm_ctf_field describe(char letter)
{
	switch (letter) {
	case 'b':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 1 };
	case 'h':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 2 };
	case 'w':
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 4 };
	case 'i':
		return (struct pm_ctf_field){ .type = PM_CTF_SIGNED, .size = 4 };
	case 'd':
		return (struct pm_ctf_field){ .type = PM_CTF_DOUBLE, .size = 8 };
	case 's':
		return (struct pm_ctf_field){ .type = PM_CTF_STRING };
	default:
		return (struct pm_ctf_field){ .type = PM_CTF_UNSIGNED, .size = 8 };
	}
}

static struct pm_error *declare(struct pm_ctf *ctf, const struct layout *layout,
				struct class *class)
{
	struct pm_ctf_field fields[MAX_FIELDS] = { { "length", PM_CTF_UNSIGNED, 4 },
						   { "__data__", PM_CTF_BYTES } };
	size_t count = layout->fields == PACKED ? 2 : 0;
	PM_AUTO_FREE char *words = strdup(layout->fields == PACKED ? "" : layout->fields);
	PM_TRY_ALLOC(words);
	char *rest;
	for (char *word = strtok_r(words, " ", &rest); word && count < MAX_FIELDS;
	     word = strtok_r(NULL, " ", &rest)) {
		class->letters[count] = *word;
		fields[count] = describe(*word);
		fields[count++].name = word + 1;
	}
	PM_SCOPED(pm_buffer) name = { 0 };
	pm_buffer_printf(&name, "DotNETRuntime:%s", layout->name);
	class->is_declared = true;
	return pm_ctf_declare(ctf, pm_buffer_string(&name), fields, count, &class->id);
}

/** False when the payload is too short for its layout. */
static bool put_fields(const char *letters, unsigned pointer_size, struct pm_cursor payload,
		       struct pm_buffer *out)
{
	for (; *letters; letters++) {
		if (*letters == 's') {
			pm_nettrace_put_string(&payload, out);
			pm_buffer_u8(out, 0);
			continue;
		}
		unsigned size = describe(*letters).size;
		unsigned stored = *letters == 'p' && pointer_size == 4 ? 4 : size;
		const uint8_t *bytes = pm_cursor_bytes(&payload, stored);
		if (!bytes)
			return false;
		pm_buffer_bytes(out, bytes, stored);
		pm_buffer_fill(out, 0, size - stored);
	}
	return !payload.overrun;
}

/** False for a 32-bit process, whose pointers inside the bytes PerfView would misread. */
static bool put_packed(const struct layout *layout, unsigned pointer_size,
		       const struct pm_cursor *payload, struct pm_buffer *out)
{
	size_t size = payload->size;
	if (layout->id == GC_HEAP_STATS)
		size = PM_MIN(size, HEAP_STATS_V1_SIZE);
	pm_buffer_le32(out, (uint32_t)size);
	pm_buffer_le32(out, (uint32_t)size);
	pm_buffer_bytes(out, payload->data, size);
	bool has_pointers = pm_text_starts_with(layout->name, "GC") && layout->id != GC_HEAP_STATS;
	return pointer_size == 8 || !has_pointers;
}

static struct pm_error *convert_event(void *context, const struct pm_nettrace_event *event)
{
	struct conversion *conversion = context;
	struct pm_runtime_trace *trace = conversion->trace;
	trace->bookkeeping_events +=
		pm_text_equal(event->kind->provider, PM_RUNTIME_PROVIDER "Rundown") ||
		pm_text_equal(event->kind->provider, PM_EVENTPIPE_PROVIDER);
	const struct layout *layout = find_layout(event->kind);
	if (!layout)
		return NULL;
	struct class *class = &conversion->classes[layout - layouts];
	if (!class->is_declared)
		PM_TRY(declare(conversion->ctf, layout, class));
	struct pm_buffer *payload = &conversion->payload;
	unsigned pointer_size = trace->facts.pointer_size;
	payload->size = 0;
	if (layout->fields == PACKED ?
		    !put_packed(layout, pointer_size, &event->payload, payload) :
		    !put_fields(class->letters, pointer_size, event->payload, payload))
		return NULL;
	trace->converted++;
	trace->collections += layout->id == GC_START;
	const struct pm_ctf_event converted = { class->id,   event->time_ns,
						trace->pid,  (int32_t)event->thread,
						trace->comm, payload };
	return pm_ctf_add(conversion->ctf, &converted);
}

struct pm_error *pm_runtime_events_convert(struct pm_input *input, struct pm_ctf *ctf,
					   struct pm_runtime_trace *trace)
{
	struct conversion conversion = { ctf, trace };
	struct pm_error *error = pm_nettrace_read(input, convert_event, &conversion, &trace->facts);
	pm_buffer_fini(&conversion.payload);
	return pm_error_first(pm_ctf_end_stream(ctf), error);
}
