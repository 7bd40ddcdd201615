/*
 * The text of source files, given out only where it matches the build. docs/annotate.md explains
 * the evidence. A path in debug info is untrusted, so a file counts only if it has the checksum
 * that the compiler saw, or is named like source code and fits the line table. One thread.
 */
#ifndef PM_OBJECT_TEXT_SOURCE_TEXTS_H
#define PM_OBJECT_TEXT_SOURCE_TEXTS_H

#include "base/string_list.h"
#include "object/binaries.h"

/** From the least to the most that can be said for a text. */
enum pm_source_match {
	PM_SOURCE_MISSING,
	PM_SOURCE_REFUSED,   /* a file is there, but is unreadable or no source code */
	PM_SOURCE_DIFFERENT, /* it is another version */
	PM_SOURCE_UNPROVEN,  /* it fits the line table, but may have changed since the build */
	PM_SOURCE_UNCHANGED, /* it fits, and is older than the build */
	PM_SOURCE_EXACT,     /* by its checksum, or since it came with the debug info */
};

/** All of it lives as long as the set. */
struct pm_source_text {
	enum pm_source_match match;
	const char *remark;	  /* what speaks for the text, or why there is none */
	const char *path;	  /* of the file that was judged */
	const char *const *lines; /* without their ends; line 1 comes first */
	size_t line_count;	  /* 0 where no text may be shown */
};

struct pm_source_options {
	pm_string_list directories; /* --source-dir */
	bool shows_unproven;	    /* --trust-source */
};

struct pm_source_texts;

/** @options must outlive the set. The code had run by @ran_wall_ns, which is 0 if not known. */
struct pm_error *pm_source_texts_new(struct pm_binaries *binaries,
				     const struct pm_source_options *options, uint64_t ran_wall_ns,
				     struct pm_source_texts **out);
void pm_source_texts_free(struct pm_source_texts *texts);
PM_DEFINE_AUTO(pm_source_texts, pm_source_texts_free)

/**
 * The file that debug info calls @path, as it was when the code at @offset of @module was compiled.
 * Having no text is no error: *out says why, and so does a note.
 */
struct pm_error *pm_source_texts_find(struct pm_source_texts *texts, const struct pm_module *module,
				      uint64_t offset, const char *path,
				      struct pm_source_text *out);

#endif
