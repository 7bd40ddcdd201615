/* OpenTelemetry's ExportProfilesServiceRequest, as of opentelemetry-proto 1.10 and 1.11. */
#ifndef PM_FORMAT_OTLP_H
#define PM_FORMAT_OTLP_H

#include "base/buffer.h"
#include "profile/stacks.h"

/** One Profile for each event. @service is the resource's service.name. */
struct pm_error *pm_otlp_put(const struct pm_stack_profile *profile, const char *service,
			     unsigned jobs, struct pm_buffer *out);

#endif
