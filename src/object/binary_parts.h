/* The inside of a binary, for the files of this folder that make one or read its DWARF. */
#ifndef PM_OBJECT_BINARY_PARTS_H
#define PM_OBJECT_BINARY_PARTS_H

#include "base/once.h"
#include "object/elf/symbol_table.h"
#include "object/search/search.h"

#include <sys/queue.h>

/** For object/loans.h. */
struct pm_loan {
	uint64_t borrowers;
	uint8_t unloadings;
	bool is_idle;
	bool holds_file;
	bool is_irreplaceable;		   /* a second search might not find its file */
	TAILQ_ENTRY(pm_binary) neighbours; /* among the idle ones */
};

struct pm_binary {
	struct pm_search *search;
	struct pm_loan loan;
	struct pm_elf_file *file; /* may be NULL while it is not loaded */
	struct pm_binary *twin;	  /* see object/twins.h; may be NULL */
	bool is_loaded;		  /* or else all the rest is zero */

	struct pm_once debug_file_once;
	struct pm_elf_file *debug_file; /* NULL when there is no separate one */

	struct pm_once symbols_once;
	struct pm_elf_file *mini_debug_file;
	struct pm_symbol_table symbols;
	bool uses_twins_symbols;

	struct pm_once source_once;
	struct pm_source *source;		       /* NULL without DWARF */
	void (*free_source)(struct pm_source *source); /* NULL for its twin's source */
	_Atomic(struct pm_error *) debug_info_failure; /* the first */

	/* The last answer of pm_binary_symbol_value(), which a kernel needs for every address. */
	pthread_mutex_t value_lock;
	char *value_name;
	uint64_t value;
	bool has_value;
};

/** It has no file yet. */
struct pm_error *pm_binary_new(struct pm_search *search, struct pm_binary **out);
/** Makes a binary that has a file ready for use. */
void pm_binary_load(struct pm_binary *binary);
/** Frees all that was read from its files. Its address still stands for the same build. */
void pm_binary_unload(struct pm_binary *binary);
void pm_binary_free(struct pm_binary *binary);
/** The separate debug file, looked for on first use; or NULL. */
struct pm_elf_file *pm_binary_debug_file(struct pm_binary *binary);
/** Tells the user that part of the binary cannot be read, and frees @error, which may be NULL. */
void pm_binary_note_unreadable(struct pm_binary *binary, struct pm_error *error);
/** The same for its debug info, of which pm_source_check() then tells. */
void pm_binary_note_bad_debug_info(struct pm_binary *binary, struct pm_error *error);

#endif
