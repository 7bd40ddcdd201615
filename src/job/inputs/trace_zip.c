/* A trace.zip stands for the recording in it, whose JIT frames its other members name. */
#include "base/text.h"
#include "format/zip_reader.h"
#include "job/load.h"

static enum pm_certainty recognize(const struct pm_input *input)
{
	bool is_zip = input->head_size >= 4 && (memcmp(input->head, "PK\3\4", 4) == 0 ||
						memcmp(input->head, "PK\5\6", 4) == 0);
	return is_zip ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

/** perfcollect leaves empty files where perf failed, and macOS adds a "._" twin of each file. */
static bool find_stacks(const struct pm_zip_reader *zip, size_t *out)
{
	static const char *const endings[] = { "perf.data", ".data", ".data.txt" };
	for (size_t choice = 0; choice < PM_COUNTOF(endings); choice++) {
		for (*out = 0; *out < pm_zip_reader_count(zip); ++*out) {
			const char *name = pm_text_base_name(pm_zip_reader_name(zip, *out));
			if (pm_text_ends_with(name, endings[choice]) &&
			    !pm_text_starts_with(name, "._") && pm_zip_reader_size(zip, *out))
				return true;
		}
	}
	return false;
}

static struct pm_error *unwrap(const struct pm_job *job PM_UNUSED, struct pm_input *input,
			       struct pm_input **out)
{
	PM_AUTO(pm_zip_reader) zip = NULL;
	PM_TRY(pm_zip_reader_open(input, PM_ZIP_BY_BASE_NAME, &zip));
	size_t index;
	if (!find_stacks(zip, &index))
		return pm_error_new(
			PM_EEMPTY,
			"the archive holds no samples: neither perf.data nor perf.data.txt; "
			"`perfmill view ZIP -viewer lttng` prints any events that it has");
	int fd = -1;
	PM_TRY(pm_zip_reader_unpack(zip, index, &fd));
	PM_TRY(pm_input_adopt(fd, input->name, out));
	(*out)->companions = pm_zip_reader_share(zip);
	return NULL;
}

const struct pm_input_kind pm_input_trace_zip = {
	.description = "a trace.zip",
	.recognize = recognize,
	.unwrap = unwrap,
};
