#include "perfview/runtime_layouts.h"

#include "base/text.h"

#define PACKED NULL
#define CLR "hClrInstanceID"
#define WORKERS "wActiveWorkerThreadCount wRetiredWorkerThreadCount " CLR
#define IO_THREADS "wIOThreadCount wRetiredIOThreads " CLR
#define HANDLER "qEntryEIP qMethodID sMethodName " CLR
#define METHOD "qMethodID qModuleID qMethodStartAddress wMethodSize wMethodToken wMethodFlags " CLR
#define OVERLAPPED "pNativeOverlapped pOverlapped "
#define ASSEMBLY \
	"qAssemblyID qAppDomainID qBindingID wAssemblyFlags sFullyQualifiedAssemblyName " CLR
#define APP_DOMAIN "qAppDomainID wAppDomainFlags sAppDomainName wAppDomainIndex " CLR
#define SAMPLED_OBJECTS "pAddress pTypeID wObjectCountForTypeSample qTotalSizeForTypeSample " CLR

/* By id, and then newest first. */
static const struct pm_runtime_layout layouts[] = {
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
	{ 20, 0, "GCSampledObjectAllocationHigh", SAMPLED_OBJECTS },
	{ 21, 0, "GCBulkSurvivingObjectRanges", PACKED },
	{ 22, 0, "GCBulkMovedObjectRanges", PACKED },
	{ 23, 0, "GCGenerationRange",
	  "bGeneration pRangeStart qRangeUsedLength qRangeReservedLength " CLR },
	{ 29, 0, "FinalizeObject", "pTypeID pObjectID " CLR },
	{ 30, 0, "SetGCHandle", "pHandleID pObjectID wKind wGeneration qAppDomainID " CLR },
	{ 31, 0, "DestroyGCHandle", "pHandleID " CLR },
	{ 32, 0, "GCSampledObjectAllocationLow", SAMPLED_OBJECTS },
	{ 33, 0, "PinObjectAtGCTime", "pHandleID pObjectID qObjectSize sTypeName " CLR },
	{ 35, 0, "GCTriggered", "wReason " CLR },
	{ 38, 0, "GCBulkRootStaticVar", PACKED },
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
	{ 81, 2, "ContentionStart_V2",
	  "bContentionFlags " CLR " pLockID pAssociatedObjectID qLockOwnerThreadID" },
	{ 81, 1, "ContentionStart_V1", "bContentionFlags " CLR },
	{ 85, 0, "ThreadCreated",
	  "qManagedThreadID qAppDomainID wFlags wManagedThreadIndex wOSThreadID " CLR },
	{ 86, 0, "ThreadTerminated", "qManagedThreadID qAppDomainID " CLR },
	{ 88, 0, "ILStubGenerated", PACKED },
	{ 90, 0, "LockCreated", "pLockID pAssociatedObjectID " CLR },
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
	{ 151, 1, "DomainModuleLoad_V1",
	  "qModuleID qAssemblyID qAppDomainID wModuleFlags wReserved1 sModuleILPath "
	  "sModuleNativePath " CLR },
	{ 152, 2, "ModuleLoad_V2", PACKED },
	{ 153, 2, "ModuleUnload_V2", PACKED },
	{ 154, 1, "AssemblyLoad_V1", ASSEMBLY },
	{ 155, 1, "AssemblyUnload_V1", ASSEMBLY },
	{ 156, 1, "AppDomainLoad_V1", APP_DOMAIN },
	{ 157, 1, "AppDomainUnload_V1", APP_DOMAIN },
	{ 185, 0, "MethodJitInliningSucceeded", PACKED },
	{ 187, 0, "RuntimeInformationStart", PACKED },
	{ 188, 0, "MethodJitTailCallSucceeded", PACKED },
	{ 190, 0, "MethodILToNativeMap", PACKED },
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

#define MARK "wHeapNum " CLR
#define ALLOCATION_WAIT "wReason " CLR

/* The same for the private provider. PerfView's GC view takes background collections from these. */
static const struct pm_runtime_layout private_layouts[] = {
	{ 1, 1, "GCDecision_V1", "iDoCompact " CLR },
	{ 2, 1, "GCSettings_V1", "qSegmentSize qLargeObjectSegmentSize iServerGC " CLR },
	{ 3, 1, "GCOptimized_V1", "qDesiredAllocation qNewAllocation wGenerationNumber " CLR },
	{ 7, 1, "PrvGCMarkStackRoots_V1", MARK },
	{ 8, 1, "PrvGCMarkFinalizeQueueRoots_V1", MARK },
	{ 9, 1, "PrvGCMarkHandles_V1", MARK },
	{ 10, 1, "PrvGCMarkCards_V1", MARK },
	{ 11, 0, "BGCBegin", CLR },
	{ 12, 0, "BGC1stNonConEnd", CLR },
	{ 13, 0, "BGC1stConEnd", CLR },
	{ 14, 0, "BGC2ndNonConBegin", CLR },
	{ 15, 0, "BGC2ndNonConEnd", CLR },
	{ 16, 0, "BGC2ndConBegin", CLR },
	{ 17, 0, "BGC2ndConEnd", CLR },
	{ 18, 0, "BGCPlanEnd", CLR },
	{ 19, 0, "BGCSweepEnd", CLR },
	{ 20, 0, "BGCDrainMark", "qObjects " CLR },
	{ 21, 0, "BGCRevisit", "qPages qObjects wIsLarge " CLR },
	{ 22, 0, "BGCOverflow", "qMin qMax qObjects wIsLarge " CLR },
	{ 23, 0, "BGCAllocWaitBegin", ALLOCATION_WAIT },
	{ 24, 0, "BGCAllocWaitEnd", ALLOCATION_WAIT },
	{ 25, 1, "GCFullNotify_V1", "wGenNumber wIsAlloc " CLR },
	{ 192, 0, "PrvFinalizeObject", "pTypeID pObjectID " CLR " sTypeName" },
	{ 199, 0, "PinPlugAtGCTime", "pPlugStart pPlugEnd pGapBeforeSize " CLR },
	{ 201, 0, "MulticoreJit", CLR " sString1 sString2 iInt1 iInt2 iInt3" },
};

/* A running process sent its version long ago, but the rundown repeats it. */
static const struct pm_runtime_layout rundown_layouts[] = {
	{ 187, 0, "RuntimeInformationStart", PACKED },
};

static const struct provider {
	const char *name;
	const char *lttng_name;
	const struct pm_runtime_layout *layouts;
	size_t layout_count;
} providers[] = {
	{ PM_RUNTIME_PROVIDER, "DotNETRuntime", layouts, PM_COUNTOF(layouts) },
	{ PM_RUNTIME_PROVIDER "Private", "DotNETRuntimePrivate", private_layouts,
	  PM_COUNTOF(private_layouts) },
	{ PM_RUNTIME_PROVIDER "Rundown", "DotNETRuntime", rundown_layouts,
	  PM_COUNTOF(rundown_layouts) },
};

const struct pm_runtime_layout *pm_runtime_layout_find(const struct pm_nettrace_kind *kind,
						       const char **out_provider)
{
	const struct provider *provider = providers;
	while (!pm_text_equal(kind->provider, provider->name)) {
		if (++provider == providers + PM_COUNTOF(providers))
			return NULL;
	}
	*out_provider = provider->lttng_name;
	for (size_t i = 0; i < provider->layout_count && provider->layouts[i].id <= kind->id; i++) {
		const struct pm_runtime_layout *layout = &provider->layouts[i];
		if (layout->id == kind->id && layout->version <= kind->version)
			return layout;
	}
	return NULL;
}
