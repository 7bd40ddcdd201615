#include "resolve/jit_clock.h"

#include "object/module/host.h"
#include "os/clock.h"
#include "os/process.h"

#include <time.h>

#define SECOND_NS ((int64_t)PM_NS_PER_SECOND)
/* So that a few dates and times can be added up. It lies in the year 2116. */
#define LAST_DATE_NS (INT64_MAX / 2)
/* The kernel dates files by its last timer tick, which is up to 10 ms ago. */
#define TICKS_NS (SECOND_NS / 50)
/* perf's own clock is not steered as the wall clock is, which NTP does by up to 500 ppm. */
#define DRIFT_DIVISOR 2000

int64_t pm_jit_date(int64_t seconds, int64_t nanoseconds)
{
	if (seconds >= LAST_DATE_NS / SECOND_NS)
		return LAST_DATE_NS;
	return seconds < 0 ? 0 : seconds * SECOND_NS + nanoseconds;
}

static int64_t distance_ns(uint64_t from_ns, uint64_t to_ns)
{
	return (int64_t)PM_MIN(to_ns, (uint64_t)LAST_DATE_NS) -
	       (int64_t)PM_MIN(from_ns, (uint64_t)LAST_DATE_NS);
}

/** Archives and some file systems keep whole seconds, or only even ones. */
static int64_t precision_ns(int64_t date_ns)
{
	return date_ns % SECOND_NS ? TICKS_NS : 2 * SECOND_NS;
}

/** By the instant that a recorder notes on both clocks, given -k. 0 without it. */
static int64_t stated_date(const struct pm_header *header, uint64_t time_ns)
{
	if (!header->wall_clock_ns)
		return 0;
	return distance_ns(0, header->wall_clock_ns) +
	       distance_ns(header->sample_clock_ns, time_ns);
}

/** The recording's file was written after its last record. 0 when it has no date. */
static int64_t latest_by_file(const struct pm_jit_options *options, uint64_t time_ns)
{
	uint64_t last_ns = pm_jit_lives_last_ns(options->lives);
	int64_t written_ns = PM_MIN(options->origin->written_at_ns, LAST_DATE_NS);
	int64_t rest_ns = PM_MAX(distance_ns(time_ns, last_ns), 0);
	if (!written_ns)
		return 0;
	return written_ns + precision_ns(written_ns) - rest_ns + rest_ns / DRIFT_DIVISOR;
}

/** The recorder made its file before the first record. 0 for a copy. */
static int64_t earliest_by_file(const struct pm_jit_options *options, uint64_t time_ns)
{
	uint64_t first_ns = pm_jit_lives_first_ns(options->lives);
	int64_t since_ns = distance_ns(first_ns, time_ns);
	if (!options->origin->created_at_ns || !first_ns || since_ns < 0)
		return 0;
	return PM_MIN(options->origin->created_at_ns, LAST_DATE_NS) + since_ns -
	       since_ns / DRIFT_DIVISOR;
}

/** perf's own clock counts roughly from the boot. 0 when the recording is not of this boot. */
static int64_t earliest_by_boot(const struct pm_jit_options *options, uint64_t time_ns)
{
	if (!pm_host_is_origin(options->origin) && !pm_host_may_be_origin(options->origin))
		return 0;
	int64_t since_boot_s = (int64_t)(time_ns / PM_NS_PER_SECOND);
	int64_t date_s = pm_clock_booted_at_s() + since_boot_s - PM_CLOCK_SLACK_S -
			 since_boot_s / DRIFT_DIVISOR;
	int64_t written_at_s = options->origin->written_at_s;
	bool is_this_boot = since_boot_s - since_boot_s / DRIFT_DIVISOR <= pm_clock_uptime_s() &&
			    (!written_at_s || written_at_s >= date_s);
	return is_this_boot ? pm_jit_date(date_s, 0) : 0;
}

bool pm_jit_date_is_before(const struct pm_jit_options *options, int64_t date_ns, uint64_t time_ns)
{
	int64_t earliest_ns = stated_date(options->header, time_ns);
	if (!earliest_ns)
		earliest_ns = PM_MAX(earliest_by_file(options, time_ns),
				     earliest_by_boot(options, time_ns));
	/* Time 0 stands for the boot, which was earlier than it seems if the machine has slept. */
	else if (!time_ns)
		earliest_ns = earliest_by_boot(options, 0);
	return date_ns + precision_ns(date_ns) < earliest_ns;
}

bool pm_jit_date_is_after(const struct pm_jit_options *options, int64_t date_ns, uint64_t time_ns)
{
	int64_t latest_ns = stated_date(options->header, time_ns);
	/* A copy's date says little. The original's also holds if the machine slept meanwhile. */
	if (!latest_ns || options->origin->created_at_ns)
		latest_ns = latest_by_file(options, time_ns);
	return time_ns != PM_JIT_NEVER && latest_ns && date_ns - TICKS_NS > latest_ns;
}
