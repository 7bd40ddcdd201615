/* What `perfmill archive` wrote stands for its recording, and lends the job its other members. */
#include "base/file.h"
#include "format/zip_reader.h"
#include "job/load.h"
#include "object/search/archive_members.h"
#include "object/search/search.h"

#include <pthread.h>

/* Where the name of a zip's first member starts. */
#define FIRST_NAME_AT 30

/** Shared by the input and by the job's search, which outlives it. */
struct members {
	struct pm_companions companions;
	atomic_uint owners;
	pthread_mutex_t lock;
	struct pm_zip_reader *zip;
	struct pm_interner names;
	PM_VECTOR(size_t) indexes; /* by name */
};

static enum pm_certainty recognize(const struct pm_input *input)
{
	bool is_archive = memcmp(input->head, "PK\3\4", 4) == 0 &&
			  memcmp(input->head + FIRST_NAME_AT, PM_ARCHIVE_CONTENTS,
				 strlen(PM_ARCHIVE_CONTENTS)) == 0;
	return is_archive ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *open_member(struct pm_companions *self, const char *name, int *out_fd)
{
	struct members *members = (struct members *)self;
	uint32_t number;
	*out_fd = -1;
	if (!pm_interner_find(&members->names, name, strlen(name), &number))
		return NULL;
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(pm_file_open_temporary(&fd));
	pthread_mutex_lock(&members->lock);
	struct pm_error *error =
		pm_zip_reader_extract(members->zip, members->indexes.items[number], fd);
	pthread_mutex_unlock(&members->lock);
	if (!error)
		*out_fd = pm_file_move(&fd);
	return error;
}

static void release(struct pm_companions *self)
{
	struct members *members = (struct members *)self;
	if (--members->owners)
		return;
	pm_zip_reader_close(members->zip);
	pm_interner_fini(&members->names);
	PM_VECTOR_FINI(&members->indexes);
	pthread_mutex_destroy(&members->lock);
	free(members);
}

static struct pm_error *list_members(struct members *members, struct pm_input *input)
{
	PM_TRY(pm_zip_reader_open(input, &members->zip));
	for (size_t index = 0; index < pm_zip_reader_count(members->zip); index++) {
		uint32_t number;
		PM_TRY(pm_interner_add_string(&members->names,
					      pm_zip_reader_name(members->zip, index), &number));
		if (number == members->indexes.count)
			PM_TRY(PM_VECTOR_PUSH(&members->indexes, index));
	}
	return NULL;
}

static struct pm_error *unwrap(const struct pm_job *job, struct pm_input *input,
			       struct pm_input **out)
{
	struct members *members = malloc(sizeof(*members));
	PM_TRY_ALLOC(members);
	*members = (struct members){ { open_member, release }, 1, PTHREAD_MUTEX_INITIALIZER };
	PM_TRY(pm_search_add_archive(pm_binaries_search(job->pipeline.binaries), input->name,
				     &members->companions));
	PM_TRY(list_members(members, input));
	int fd;
	PM_TRY(open_member(&members->companions, PM_ARCHIVE_RECORDING, &fd));
	if (fd < 0)
		return pm_error_new(PM_ECORRUPT, "the archive has lost its " PM_ARCHIVE_RECORDING
						 "; run `perfmill archive` again");
	PM_TRY(pm_input_adopt(fd, input->name, out));
	members->owners++;
	(*out)->companions = &members->companions;
	return NULL;
}

const struct pm_input_kind pm_input_archive = {
	.description = "a perfmill archive",
	.recognize = recognize,
	.unwrap = unwrap,
};
