/* What `perfmill archive` wrote stands for its recording, and lends the job its other members. */
#include "format/zip_reader.h"
#include "job/load.h"
#include "object/search/archive_members.h"
#include "object/search/search.h"

/* Where the name of a zip's first member starts. */
#define FIRST_NAME_AT 30

static enum pm_certainty recognize(const struct pm_input *input)
{
	bool is_archive = memcmp(input->head, "PK\3\4", 4) == 0 &&
			  memcmp(input->head + FIRST_NAME_AT, PM_ARCHIVE_CONTENTS,
				 strlen(PM_ARCHIVE_CONTENTS)) == 0;
	return is_archive ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *unwrap(const struct pm_job *job, struct pm_input *input,
			       struct pm_input **out)
{
	PM_AUTO(pm_zip_reader) zip = NULL;
	PM_TRY(pm_zip_reader_open(input, PM_ZIP_BY_PATH, &zip));
	struct pm_companions *members = pm_zip_reader_share(zip);
	PM_TRY(pm_search_add_archive(pm_binaries_search(job->pipeline.binaries), input->name,
				     members));
	int fd;
	PM_TRY(members->open(members, PM_ARCHIVE_RECORDING, &fd));
	if (fd < 0)
		return pm_error_new(PM_ECORRUPT, "the archive has lost its " PM_ARCHIVE_RECORDING
						 "; run `perfmill archive` again");
	PM_TRY(pm_input_adopt(fd, input->name, out));
	(*out)->companions = pm_zip_reader_share(zip);
	return NULL;
}

const struct pm_input_kind pm_input_archive = {
	.description = "a perfmill archive",
	.recognize = recognize,
	.unwrap = unwrap,
};
