#include "pipeline/labels.h"

#include "base/text.h"

struct pm_label_kind {
	const char *key;
	/* pprof drops a zero that has no unit. NULL for a text. */
	const char *unit;
	uint64_t needed_fields;
	bool is_of_thread;
	int64_t (*number)(const struct pm_item *item);
	const char *(*text)(const struct pm_item *item);
};

static int64_t pid_of(const struct pm_item *item)
{
	return item->view->pid;
}

static int64_t tid_of(const struct pm_item *item)
{
	return item->view->tid;
}

static const char *comm_of(const struct pm_item *item)
{
	return item->view->comm;
}

static const char *process_of(const struct pm_item *item)
{
	return item->view->process_comm;
}

static int64_t cpu_of(const struct pm_item *item)
{
	return item->sample->who.cpu;
}

static int64_t time_of(const struct pm_item *item)
{
	return (int64_t)item->sample->who.time_ns;
}

static const char *cgroup_of(const struct pm_item *item)
{
	return item->cgroup;
}

static const char *mode_of(const struct pm_item *item)
{
	static const char *const names[PM_MODE_MASK + 1] = {
		"", "Host Kernel", "Host User", "Hypervisor", "Guest Kernel", "Guest User", "", "",
	};
	return names[item->sample->mode];
}

static int64_t weight_of(const struct pm_item *item)
{
	bool is_struct = pm_event_samples(item->record->event, PM_SAMPLE_WEIGHT_STRUCT);
	return (int64_t)(is_struct ? (uint32_t)item->sample->weight : item->sample->weight);
}

static int64_t code_page_size_of(const struct pm_item *item)
{
	return (int64_t)item->sample->code_page_size;
}

static int64_t data_page_size_of(const struct pm_item *item)
{
	return (int64_t)item->sample->data_page_size;
}

static const struct pm_label_kind kinds[] = {
	{ "pid", "id", PM_SAMPLE_TID, true, .number = pid_of },
	{ "tid", "id", PM_SAMPLE_TID, true, .number = tid_of },
	{ "comm", NULL, 0, true, .text = comm_of },
	{ "process", NULL, 0, true, .text = process_of },
	{ "cpu", "cpu", PM_SAMPLE_CPU, .number = cpu_of },
	{ "timestamp_ns", "nanoseconds", PM_SAMPLE_TIME, .number = time_of },
	{ "cgroup", NULL, PM_SAMPLE_CGROUP, .text = cgroup_of },
	{ "execution_mode", NULL, 0, .text = mode_of },
	{ "weight", "cycles", PM_SAMPLE_WEIGHT | PM_SAMPLE_WEIGHT_STRUCT, .number = weight_of },
	{ "code_page_size", "bytes", PM_SAMPLE_CODE_PAGE_SIZE, .number = code_page_size_of },
	{ "data_page_size", "bytes", PM_SAMPLE_DATA_PAGE_SIZE, .number = data_page_size_of },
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
		choice->varies_within_view |= !kind->is_of_thread;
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
	for (size_t i = 0; i < choice->count; i++) {
		const struct pm_label_kind *kind = choice->kinds[i];
		out[i] = (struct pm_label_value){ 0 };
		if (kind->needed_fields &&
		    !(item->record->event->attr.sample_type & kind->needed_fields))
			continue;
		if (kind->text)
			out[i].text = kind->text(item);
		else
			out[i].number = kind->number(item);
		out[i].is_present = !kind->text || *out[i].text;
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
