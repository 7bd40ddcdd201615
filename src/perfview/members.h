/*
 * The names of the files in a trace.zip. A live session keeps its raw data in a folder under the
 * same names, and pm_trace_zip_write() takes it from there.
 */
#ifndef PM_PERFVIEW_MEMBERS_H
#define PM_PERFVIEW_MEMBERS_H

#define PM_RECORDING_NAME "perf.data"
#define PM_LOG_NAME "perfcollect.log"
/* Holds COMM.PID.nettrace for each .NET process. */
#define PM_EVENTPIPE_FOLDER "eventpipe"
#define PM_LTTNG_FOLDER "lttngTrace"
/* PerfView fails at the "metadata" file of a newer LTTng, so an archive hides it as this. */
#define PM_LTTNG_HIDDEN_METADATA "metadata.tsdl"

#endif
