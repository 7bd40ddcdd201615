/* What the loop of optimize.h is given. */
#ifndef PM_OPTIMIZE_OPTIONS_H
#define PM_OPTIMIZE_OPTIONS_H

#include "base/notes.h"
#include "optimize/survey.h"

/** A *recipe* is one way from a recording to a faster build. They are tried in this order. */
enum pm_recipe {
	PM_RECIPE_LINES,
	PM_RECIPE_PROBES,
	PM_RECIPE_PROPELLER,
	PM_RECIPE_BOLT,
	PM_RECIPE_COUNT,
};

struct pm_optimize_options {
	const char *build; /* shell commands */
	const char *train; /* NULL if there are `recordings` */
	const char *bench; /* NULL for none */
	pm_string_list recordings;
	const char *folder; /* for the profiles */
	unsigned recipes;   /* a bit for each that the user named */
	unsigned samples;   /* to train on */
	unsigned rounds;    /* of timing; 0 for as many as it takes */
};

/** What the loop needs of the command that runs it. The functions get `context`. */
struct pm_optimize_host {
	struct pm_notes *notes;
	int stop_fd; /* readable once the user wants to stop */
	const pm_string_list *debug_directories;
	void *context;
	void (*show_notes)(void *context);
	/** Loads the recordings of @request, and calls pm_survey_add() with their counts. */
	struct pm_error *(*survey)(void *context, const struct pm_survey_request *request,
				   struct pm_survey *survey);
};

#endif
