/*
 * A *flag* is one row of a table. It names a setting, and says which field of which options struct
 * takes its value, with what type and range. The command line, the drop-ins and the library's
 * strings all go through such rows, so the code that does the work reads plain fields:
 *
 *	struct depth_options { unsigned limit; };
 *	static PM_DEFINE_OPTIONS(depth_options, .limit = 10);
 *	static const struct pm_flag flags[] = {
 *		{ "limit", 'l', "N", "how deep to go", PM_AS_NUMBER(depth_options, limit, 1, 99) },
 *		{ 0 },
 *	};
 *	... PM_OPTIONS(job->settings, depth_options)->limit ...
 *
 * A row whose field is misspelled, or has another type, does not compile.
 */
#ifndef PM_JOB_FLAG_H
#define PM_JOB_FLAG_H

#include "base/string_list.h"

struct pm_settings;
struct pm_flag;

/** The values of several flags in the order given, where that order matters. */
typedef PM_VECTOR(struct pm_tagged_word {
	uint64_t tag; /* says which flag it was */
	const char *text;
}) pm_tagged_words;

/** Stands for one options struct at run time. */
struct pm_options_type {
	size_t size;
	const void *defaults;
};

/** Makes `struct @options` usable in flags. The other arguments initialize its defaults. */
#define PM_DEFINE_OPTIONS(options, ...)                                         \
	const struct pm_options_type options##_type = { sizeof(struct options), \
							&(const struct options){ __VA_ARGS__ } }
#define PM_DECLARE_OPTIONS(options) extern const struct pm_options_type options##_type

/** One field of an options struct. */
struct pm_option {
	const struct pm_options_type *type;
	size_t offset;
	size_t size;
};

#define PM_MEMBER(options, member) (((struct options *)0)->member)
#define PM_OPTION(options, member) \
	{ &options##_type, offsetof(struct options, member), sizeof(PM_MEMBER(options, member)) }

/** A flag's value on its way into its field. */
struct pm_flag_value {
	const struct pm_flag *flag;
	const char *text; /* "" without one; one item of a list. It lives as long as the settings */
	void *field;
	void *options; /* the struct that holds the field */
	struct pm_settings *settings;
};

typedef struct pm_error *pm_flag_reader(const struct pm_flag_value *value);

/** A word that a flag takes, in any case. A table of them ends with a row of zeros. */
struct pm_keyword {
	const char *word;
	uint64_t number;
};

/** A table of flags ends with a row of zeros. */
struct pm_flag {
	const char *name;
	char letter; /* 0 for none */
	/* NULL for a switch. "[X]" is optional and attached; "[ X]" may also be the next word. */
	const char *argument;
	const char *help; /* NULL hides it, as for another spelling */

	/* One of the PM_AS_ macros fills these in. Without one, the flag is accepted and ignored.
	 */
	struct pm_option option;
	pm_flag_reader *read;
	char separator; /* makes the value a list, of which `read` gets each item */
	uint64_t lowest;
	uint64_t highest;
	const struct pm_keyword *keywords;
};

/* Each of these evaluates to 0 if the field has the right type, and does not compile otherwise. */
#define PM_IS_A(type, field) _Generic(field, type: 0)
#define PM_IS_INTEGER(field) (0 * sizeof((field) % 2))

#define PM_AS_CHECKED(options, member, reader, check)                            \
	.option = { &options##_type, offsetof(struct options, member) + (check), \
		    sizeof(PM_MEMBER(options, member)) },                        \
	.read = reader
#define PM_AS_INTEGER(options, member, reader) \
	PM_AS_CHECKED(options, member, reader, PM_IS_INTEGER(PM_MEMBER(options, member)))

/** A switch that sets a bool. */
#define PM_AS_SWITCH(options, member)                             \
	PM_AS_CHECKED(options, member, pm_read_constant,          \
		      PM_IS_A(bool, PM_MEMBER(options, member))), \
		.lowest = true
/** A switch that stores @constant in an integer, an enum or a bool. */
#define PM_AS_CONSTANT(options, member, constant) \
	PM_AS_INTEGER(options, member, pm_read_constant), .lowest = (constant)
#define PM_AS_TEXT(options, member)                  \
	PM_AS_CHECKED(options, member, pm_read_text, \
		      PM_IS_A(const char *, PM_MEMBER(options, member)))
#define PM_AS_NUMBER(options, member, from, to) \
	PM_AS_INTEGER(options, member, pm_read_number), .lowest = (from), .highest = (to)
/** Stores the number of one of the keywords in @table. */
#define PM_AS_KEYWORD(options, member, table) \
	PM_AS_INTEGER(options, member, pm_read_keyword), .keywords = (table)
/** Bytes, from a number with B, K, M, G, T or no unit. */
#define PM_AS_SIZE(options, member) \
	PM_AS_CHECKED(options, member, pm_read_size, PM_IS_A(uint64_t, PM_MEMBER(options, member)))
/** Nanoseconds, from seconds or a number with ms, s, m or h. */
#define PM_AS_DURATION(options, member)                  \
	PM_AS_CHECKED(options, member, pm_read_duration, \
		      PM_IS_A(uint64_t, PM_MEMBER(options, member)))
/** Adds to a vector of strings each time that the flag is given, split at @at unless that is 0. */
#define PM_AS_WORDS(options, member, at)                                         \
	PM_AS_CHECKED(options, member, pm_read_word,                             \
		      PM_IS_A(const char **, PM_MEMBER(options, member).items)), \
		.separator = (at)
#define PM_AS_TAGGED_WORD(options, member, tag)                              \
	PM_AS_CHECKED(options, member, pm_read_tagged_word,                  \
		      PM_IS_A(pm_tagged_words, PM_MEMBER(options, member))), \
		.lowest = (tag)
/** For a value with a syntax of its own. */
#define PM_AS_CUSTOM(options, member, reader) PM_AS_CHECKED(options, member, reader, 0)

pm_flag_reader pm_read_constant, pm_read_text, pm_read_number, pm_read_keyword, pm_read_size,
	pm_read_duration, pm_read_word, pm_read_tagged_word;

/** For readers: the error "--NAME takes WHAT, not 'TEXT'". */
struct pm_error *pm_flag_refuse(const struct pm_flag_value *value, const char *what, ...)
	PM_PRINTF(2, 3);
/** For readers: finds value->text among @keywords, or refuses it with a list of them. */
struct pm_error *pm_flag_choose(const struct pm_flag_value *value,
				const struct pm_keyword *keywords, uint64_t *out);

/** The row of this name in @table, which may be NULL; or NULL. Only parsers call this. */
const struct pm_flag *pm_flag_find(const struct pm_flag *table, const char *name);
/** Whether a row of @table, which may be NULL, sets the field that @flag sets. */
bool pm_flag_is_in(const struct pm_flag *flag, const struct pm_flag *table);

static inline bool pm_option_equal(struct pm_option a, struct pm_option b)
{
	return a.type && a.type == b.type && a.offset == b.offset && a.size == b.size;
}

/** Whether @flag sets this field. */
#define PM_FLAG_SETS(flag, options, member) \
	pm_option_equal((flag)->option, (struct pm_option)PM_OPTION(options, member))

static inline bool pm_flag_needs_value(const struct pm_flag *flag)
{
	return flag->argument && flag->argument[0] != '[';
}

#endif
