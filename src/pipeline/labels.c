#include "pipeline/labels.h"

#include "base/text.h"

/* The first four depend on the thread alone. */
enum label { PID, TID, COMM, PROCESS, CPU, TIME, CGROUP, MODE, WEIGHT, CODE_PAGE, DATA_PAGE };

static const struct pm_label_kind {
	const char *key;
	const char *unit; /* NULL for a text. pprof drops a zero that has no unit. */
	uint64_t needed_fields;
} kinds[] = {
	[PID] = { "pid", "id", PM_SAMPLE_TID },
	[TID] = { "tid", "id", PM_SAMPLE_TID },
	[COMM] = { "comm" },
	[PROCESS] = { "process" },
	[CPU] = { "cpu", "cpu", PM_SAMPLE_CPU },
	[TIME] = { "timestamp_ns", "nanoseconds", PM_SAMPLE_TIME },
	[CGROUP] = { "cgroup", NULL, PM_SAMPLE_CGROUP },
	[MODE] = { "execution_mode" },
	[WEIGHT] = { "weight", "cycles", PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT },
	[CODE_PAGE] = { "code_page_size", "bytes", PM_SAMPLE_CODE_PAGE_SIZE },
	[DATA_PAGE] = { "data_page_size", "bytes", PM_SAMPLE_DATA_PAGE_SIZE },
};
_Static_assert(PM_COUNTOF(kinds) <= PM_MAX_LABELS, "a choice holds every kind");

static struct pm_error *choose(const char *name, size_t length, struct pm_label_choice *choice)
{
	PM_SCOPED(pm_buffer) known = { 0 };
	for (const struct pm_label_kind *kind = kinds; kind < kinds + PM_COUNTOF(kinds); kind++) {
		pm_buffer_printf(&known, "%s, ", kind->key);
		if (strlen(kind->key) != length || memcmp(kind->key, name, length) != 0)
			continue;
		for (size_t i = 0; i < choice->count; i++) {
			if (choice->kinds[i] == kind)
				return NULL;
		}
		choice->kinds[choice->count++] = kind;
		choice->varies_within_view |= kind > &kinds[PROCESS];
		return NULL;
	}
	return pm_error_new(PM_EUSAGE, "there is no label '%.*s'; --labels takes %sor none",
			    (int)length, name, pm_buffer_string(&known));
}

struct pm_error *pm_labels_choose(const char *names, struct pm_label_choice *out)
{
	*out = (struct pm_label_choice){ 0 };
	if (pm_text_equal(names, "none"))
		return NULL;
	for (;; names++) {
		size_t length = strcspn(names, ",");
		PM_TRY(choose(names, length, out));
		names += length;
		if (!*names)
			return NULL;
	}
}

void pm_labels_read(const struct pm_label_choice *choice, const struct pm_item *item,
		    struct pm_label_value *out)
{
	static const char *const modes[PM_MODE_MASK + 1] = {
		"", "Host Kernel", "Host User", "Hypervisor", "Guest Kernel", "Guest User", "", "",
	};
	const struct pm_sample *sample = item->sample;
	const struct pm_event *event = item->record->event;
	bool is_struct = pm_event_samples(event, PM_SAMPLE_WEIGHT_STRUCT);
	const struct pm_label_value values[PM_COUNTOF(kinds)] = {
		[PID].number = item->view->pid,
		[TID].number = item->view->tid,
		[COMM].text = item->view->comm,
		[PROCESS].text = item->view->process_comm,
		[CPU].number = sample->who.cpu,
		[TIME].number = (int64_t)sample->who.time_ns,
		[CGROUP].text = item->cgroup,
		[MODE].text = modes[sample->mode],
		[WEIGHT].number = (int64_t)(is_struct ? (uint32_t)sample->weight : sample->weight),
		[CODE_PAGE].number = (int64_t)sample->code_page_size,
		[DATA_PAGE].number = (int64_t)sample->data_page_size,
	};
	for (size_t i = 0; i < choice->count; i++) {
		const struct pm_label_kind *kind = choice->kinds[i];
		out[i] = values[kind - kinds];
		out[i].is_present =
			(!kind->needed_fields || pm_event_samples(event, kind->needed_fields)) &&
			(!out[i].text || *out[i].text);
	}
}

struct pm_error *pm_labels_intern(const struct pm_label_choice *choice,
				  const struct pm_label_value *values,
				  struct pm_stack_profile *profile, uint32_t *out)
{
	struct pm_label labels[PM_MAX_LABELS];
	size_t count = 0;
	for (size_t i = 0; i < choice->count; i++) {
		if (!values[i].is_present)
			continue;
		struct pm_label *label = &labels[count++];
		*label = (struct pm_label){ .is_number = !values[i].text,
					    .number = values[i].number };
		PM_TRY(pm_stack_profile_string(profile, choice->kinds[i]->key, &label->key));
		if (values[i].text)
			PM_TRY(pm_stack_profile_string(profile, values[i].text, &label->text));
		else
			PM_TRY(pm_stack_profile_string(profile, choice->kinds[i]->unit,
						       &label->unit));
	}
	return pm_stack_profile_label_set(profile, labels, count, out);
}
