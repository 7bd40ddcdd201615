#include "object/loans.h"

#include "base/text.h"
#include "object/binary_parts.h"
#include "object/elf/fingerprint.h"

/* A busy machine runs fewer, so that most recordings have none closed. */
#define MAX_IDLE_BINARIES 512

void pm_loans_init(struct pm_loans *loans)
{
	TAILQ_INIT(&loans->idle);
}

static void end_idleness(struct pm_loans *loans, struct pm_binary *binary)
{
	TAILQ_REMOVE(&loans->idle, binary, loan.neighbours);
	loans->idle_count--;
	binary->loan.is_idle = false;
}

static struct pm_error *open_again(struct pm_binary *binary)
{
	const struct pm_loan *loan = &binary->loan;
	PM_AUTO(pm_elf_file) file = NULL;
	PM_TRY(pm_search_open(binary->search, loan->path, &file));
	const struct pm_build_id id = pm_elf_file_id(file);
	if (file->image_size != loan->size || !pm_build_id_matches(&loan->id, &id))
		return pm_error_new(PM_ESYSTEM, "%s: it is another build now", loan->path);
	pm_binary_open(binary, &file);
	return NULL;
}

struct pm_error *pm_loans_lend(struct pm_loans *loans, struct pm_binary *binary)
{
	if (!binary->file)
		PM_TRY(open_again(binary));
	if (binary->loan.is_idle)
		end_idleness(loans, binary);
	binary->loan.borrowers++;
	return NULL;
}

/** Not an image that was made in memory, nor a file that only a running process shows. */
static bool can_be_opened_again(const struct pm_elf_file *file)
{
	return file->spare && !pm_text_starts_with(file->facts.path, "/proc/");
}

/** It stays open if nothing would prove later that the file is still the same. */
static void close_if_possible(struct pm_binary *binary)
{
	struct pm_loan *loan = &binary->loan;
	if (!can_be_opened_again(binary->file))
		return;
	free(loan->path);
	loan->path = strdup(binary->file->facts.path);
	loan->size = binary->file->image_size;
	if (loan->path && loan->id.size)
		pm_binary_close(binary);
}

void pm_loans_take_back(struct pm_loans *loans, struct pm_binary *binary)
{
	if (--binary->loan.borrowers)
		return;
	TAILQ_INSERT_TAIL(&loans->idle, binary, loan.neighbours);
	binary->loan.is_idle = true;
	if (++loans->idle_count <= MAX_IDLE_BINARIES)
		return;
	struct pm_binary *oldest = TAILQ_FIRST(&loans->idle);
	end_idleness(loans, oldest);
	close_if_possible(oldest);
}
