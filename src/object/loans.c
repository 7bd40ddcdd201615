#include "object/loans.h"

#include "object/binary_parts.h"

/* A busy machine runs fewer, so that most recordings have none unloaded. */
#define MAX_IDLE_BINARIES 512
/* A file that is held outlives its deletion, but takes two of the process's mappings. */
#define MAX_HELD_FILES 8192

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

/** While it is loaded, it is a borrower of its twin. */
static void load(struct pm_loans *loans, struct pm_binary *binary)
{
	if (binary->twin && !binary->twin->file)
		binary->twin = NULL;
	if (binary->twin)
		pm_loans_lend(loans, binary->twin);
	pm_binary_load(binary);
}

void pm_loans_lend(struct pm_loans *loans, struct pm_binary *binary)
{
	if (binary->loan.is_idle)
		end_idleness(loans, binary);
	if (!binary->is_loaded)
		load(loans, binary);
	binary->loan.borrowers++;
}

static void unload(struct pm_loans *loans, struct pm_binary *binary)
{
	struct pm_loan *loan = &binary->loan;
	/* A twin can stand in for a copy that is deleted. */
	bool is_worth_holding = !binary->twin || loan->is_irreplaceable;
	if (is_worth_holding && !loan->holds_file && loans->held_count < MAX_HELD_FILES) {
		loan->holds_file = true;
		loans->held_count++;
	}
	if (!loan->holds_file && loan->is_irreplaceable)
		return;
	loan->unloadings++;
	pm_binary_unload(binary);
	if (loan->holds_file)
		pm_elf_file_let_go(binary->file);
	else
		pm_elf_file_close(PM_MOVE(binary->file));
	if (binary->twin)
		pm_loans_take_back(loans, binary->twin);
}

void pm_loans_take_back(struct pm_loans *loans, struct pm_binary *binary)
{
	if (--binary->loan.borrowers || binary->loan.unloadings == PM_MAX_UNLOADINGS)
		return;
	TAILQ_INSERT_TAIL(&loans->idle, binary, loan.neighbours);
	binary->loan.is_idle = true;
	if (++loans->idle_count <= MAX_IDLE_BINARIES)
		return;
	struct pm_binary *oldest = TAILQ_FIRST(&loans->idle);
	end_idleness(loans, oldest);
	unload(loans, oldest);
}
