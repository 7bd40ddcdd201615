#include "record/events/negotiate.h"

#include "base/text.h"

#include <errno.h>

struct trial {
	struct perf_event_attr attr;
	int cpu; /* one of the PMU's, or -1 */
	bool may_count_guests;
	bool may_need_whole_cpu;
};

static int try_as_it_is(const struct trial *trial)
{
	int number = pm_kernel_try_event(&trial->attr, 0, trial->cpu);
	/* Some PMUs follow no thread, as AMD's IBS before Linux 6.2. */
	if (number == EINVAL && trial->may_need_whole_cpu)
		number = pm_kernel_try_event(&trial->attr, -1, PM_MAX(trial->cpu, 0));
	return number;
}

/** Some PMUs count only without guests, and others, as IBS, cannot tell them from the host. */
static int try_with_guests_too(struct trial *trial)
{
	int number = try_as_it_is(trial);
	if (!number || !trial->may_count_guests || !trial->attr.exclude_guest)
		return number;
	trial->attr.exclude_guest = 0;
	int second_number = try_as_it_is(trial);
	trial->attr.exclude_guest = second_number != 0;
	return second_number && !pm_kernel_is_refusal(second_number) ? number : second_number;
}

static int try_each_precision(struct trial *trial)
{
	for (;; trial->attr.precise_ip--) {
		int number = try_with_guests_too(trial);
		if (!number || pm_kernel_is_refusal(number) || !trial->attr.precise_ip)
			return number;
	}
}

static int first_cpu(const struct pm_encoding *encoding)
{
	const char *digits = encoding->cpus;
	uint64_t cpu;
	return digits && pm_text_scan_u64(&digits, 10, &cpu) ? (int)cpu : -1;
}

int pm_negotiate(struct perf_event_attr *attr, struct pm_named_event *event, bool is_system_wide)
{
	struct trial agreed = { .attr = *attr,
				.may_count_guests = !event->chooses_guest,
				.may_need_whole_cpu = is_system_wide && event->is_hardware };
	struct pm_encodings taken = { 0 };
	int number = ENOENT;
	for (size_t i = 0; i < event->encodings.count; i++) {
		const struct pm_encoding *encoding = &event->encodings.items[i];
		struct trial trial = agreed;
		trial.cpu = first_cpu(encoding);
		pm_encoding_apply(encoding, &trial.attr);
		number = try_each_precision(&trial);
		if (pm_kernel_is_refusal(number))
			return number;
		if (!number) {
			agreed = trial;
			taken.items[taken.count++] = *encoding;
		}
	}
	if (!taken.count)
		return number;
	event->misses_cores |= taken.count < event->encodings.count;
	event->encodings = taken;
	*attr = agreed.attr;
	pm_encoding_apply(&taken.items[0], attr);
	return 0;
}
