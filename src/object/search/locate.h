/* Decides which file, if any, is the one that a module was mapped from. */
#ifndef PM_OBJECT_SEARCH_LOCATE_H
#define PM_OBJECT_SEARCH_LOCATE_H

#include "base/notes.h"
#include "object/module/module.h"

struct pm_search;

enum pm_match {
	PM_MATCH_MISSING,     /* no candidate */
	PM_MATCH_WRONG_BUILD, /* a file is there, but it is not the one that ran */
	PM_MATCH_BY_NAME,     /* nothing to compare, so the path or base name had to do */
	PM_MATCH_BY_BUILD_ID,
};

/** Which file would be used for a module that was recorded without an id, and how sure that is. */
struct pm_identity {
	struct pm_build_id id; /* of that file; empty if there is none */
	bool is_guess;	       /* it only has the path that the file had on another machine */
	bool is_by_name;       /* it only has that base name, and the user gave it */
	bool is_path_stale;    /* the file at the recorded path is known to be another one */
	bool is_refused;       /* there is none, as the given or recorded file is another build */
};

/** Why a file is a candidate, which decides how far it is trusted when no id was recorded. */
enum pm_search_place {
	PM_PLACE_NAMED,	   /* the user gave this very file */
	PM_PLACE_FOLDER,   /* it has the right name in a folder that the user gave */
	PM_PLACE_RECORDED, /* it has the recorded path on this machine */
	PM_PLACE_USUAL,	   /* such as a cache: no complaint when it holds something else */
};

/** The outcome of a search. Start from all zeros. */
struct pm_located {
	char *path;		  /* the recorded one, without " (deleted)" */
	struct pm_elf_file *file; /* NULL unless `match` says that it was found */
	enum pm_match match;
	struct pm_identity identity;
	enum pm_search_place place; /* of `file` */
	bool is_found_by_fit;	    /* its inode is another, but its code fits the samples */
	struct pm_buffer refusal; /* names the first candidate that is another file, and says why */
	bool is_named_refused;	  /* that candidate is one that the user gave */
	struct pm_error *open_error; /* of the first candidate that is there but cannot be read */
};

/** @notes, which may be NULL, only learns of failed downloads. */
struct pm_error *pm_locate(struct pm_search *search, const struct pm_module *recorded,
			   struct pm_notes *notes, struct pm_located *out);
/** Notes which file was used for @module, how sure that is, or why there is none. */
void pm_located_report(struct pm_located *located, const struct pm_module *module,
		       struct pm_notes *notes);
void pm_located_fini(struct pm_located *located);

#endif
