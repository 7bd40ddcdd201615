/*
 *   name:total:head              or [caller:site @ name]:total:head
 *    2.1: 100 target:99          a line, with its call targets
 *    8: callee:200               an inlined instance, whose lines are one space deeper
 *    !CFGChecksum: 7
 *
 * Names may hold colons and spaces, so numbers are found first and names are what is left.
 */
#include "base/text.h"
#include "format/llvm/llvm.h"

#include <inttypes.h>

#define DIGITS "0123456789"
#define CALLER_SEPARATOR " @ "

struct parser {
	struct pm_compiler_profile *profile;
	PM_VECTOR(uint32_t) open; /* the instances that a line may belong to, outermost first */
	PM_VECTOR(struct pm_caller) callers;
};

static void parser_fini(struct parser *parser)
{
	PM_VECTOR_FINI(&parser->open);
	PM_VECTOR_FINI(&parser->callers);
}

static struct pm_error *expected(const char *form)
{
	return pm_error_new(PM_ECORRUPT, "expected '%s'", form);
}

static bool parse_decimal(const char *text, uint64_t *out)
{
	return pm_text_scan_u64(&text, 10, out) && !*text;
}

/** Cuts ":NUMBER" from the end of @text, if something comes before it. */
static bool cut_number(char *text, uint64_t *out)
{
	char *colon = strrchr(text, ':');
	if (!colon || colon == text || !parse_decimal(colon + 1, out))
		return false;
	*colon = '\0';
	return true;
}

static bool scan_key(const char **text, struct pm_line_key *out)
{
	uint64_t offset;
	uint64_t discriminator = 0;
	if (!pm_text_scan_u64(text, 10, &offset) || offset > UINT32_MAX)
		return false;
	if (**text == '.') {
		++*text;
		if (!pm_text_scan_u64(text, 10, &discriminator) || discriminator > UINT32_MAX)
			return false;
	}
	*out = (struct pm_line_key){ (uint32_t)offset, (uint32_t)discriminator };
	return true;
}

/** Takes the callers out of "a:1 @ b:2.1 @ name", and leaves *@text at the name. */
static struct pm_error *parse_callers(struct parser *parser, char **text)
{
	for (char *end; (end = strstr(*text, CALLER_SEPARATOR));
	     *text = end + strlen(CALLER_SEPARATOR)) {
		*end = '\0';
		const char *colon = strrchr(*text, ':');
		const char *site = colon ? colon + 1 : "";
		struct pm_caller caller;
		if (!scan_key(&site, &caller.site) || *site)
			return expected("[CALLER:LINE @ NAME]");
		PM_TRY(pm_interner_add(&parser->profile->names, *text, (size_t)(colon - *text),
				       &caller.name));
		PM_TRY(PM_VECTOR_PUSH(&parser->callers, caller));
	}
	return NULL;
}

static struct pm_error *parse_function(struct parser *parser, char *text)
{
	struct pm_compiler_profile *profile = parser->profile;
	uint64_t head;
	uint64_t total;
	if (!cut_number(text, &head) || !cut_number(text, &total))
		return expected("NAME:TOTAL:HEAD");
	parser->callers.count = 0;
	if (*text == '[' && pm_text_ends_with(text, "]")) {
		text++;
		text[strlen(text) - 1] = '\0';
		profile->traits |= PM_TRAIT_CONTEXTS;
		PM_TRY(parse_callers(parser, &text));
	}
	uint32_t name;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&profile->names, text, &name));
	PM_TRY(pm_compiler_add_context(profile, name, parser->callers.items, parser->callers.count,
				       &id));
	struct pm_instance *function = &profile->instances.items[id];
	function->total = pm_saturating_add(function->total, total);
	function->head = pm_saturating_add(function->head, head);
	parser->open.count = 0;
	return PM_VECTOR_PUSH(&parser->open, id);
}

static bool parse_field(const char *text, const char *label, uint64_t *out)
{
	return pm_text_skip(&text, label) && parse_decimal(text + strspn(text, " "), out);
}

static struct pm_error *parse_metadata(struct pm_compiler_profile *profile, uint32_t id,
				       const char *text)
{
	struct pm_instance *instance = &profile->instances.items[id];
	uint64_t value;
	if (parse_field(text, "!CFGChecksum:", &value)) {
		instance->checksum = value;
		profile->traits |= PM_TRAIT_PROBES;
	} else if (parse_field(text, "!Attributes:", &value) && value <= UINT32_MAX) {
		instance->attributes |= (uint32_t)value;
		if (value & PM_INSTANCE_SHOULD_BE_INLINED)
			profile->traits |= PM_TRAIT_PREINLINED;
	} else if (!pm_text_equal(text, "!Flat")) {
		return expected("!CFGChecksum: NUMBER' or '!Attributes: NUMBER");
	}
	return NULL;
}

/** The first colon that a whole number follows, which ends a target's name. */
static const char *find_target_count(const char *text)
{
	for (text = strchr(text, ':'); text; text = strchr(text + 1, ':')) {
		size_t digits = strspn(text + 1, DIGITS);
		if (digits && (text[1 + digits] == ' ' || !text[1 + digits]))
			return text;
	}
	return NULL;
}

static struct pm_error *parse_targets(struct pm_compiler_profile *profile, uint32_t line,
				      const char *text)
{
	for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
		const char *name = text;
		const char *colon = find_target_count(text);
		uint64_t count;
		text = colon ? colon + 1 : "";
		if (colon == name || !pm_text_scan_u64(&text, 10, &count))
			return expected("LINE: COUNT TARGET:COUNT...");
		uint32_t id;
		PM_TRY(pm_interner_add(&profile->names, name, (size_t)(colon - name), &id));
		PM_TRY(pm_compiler_add_target(profile, line, id, count));
	}
	return NULL;
}

static struct pm_error *parse_inlined(struct parser *parser, uint32_t parent,
				      struct pm_line_key site, char *text)
{
	struct pm_compiler_profile *profile = parser->profile;
	uint64_t total;
	if (pm_text_starts_with(text, "vtables "))
		return pm_error_new(PM_EUNSUPPORTED, "vtable counts are not supported");
	if (!cut_number(text, &total))
		return expected("LINE: COUNT' or 'LINE: NAME:TOTAL");
	uint32_t name;
	uint32_t id;
	PM_TRY(pm_interner_add_string(&profile->names, text, &name));
	PM_TRY(pm_compiler_add_inlined(profile, parent, site, name, &id));
	struct pm_instance *inlined = &profile->instances.items[id];
	inlined->total = pm_saturating_add(inlined->total, total);
	return PM_VECTOR_PUSH(&parser->open, id);
}

static struct pm_error *parse_line(struct parser *parser, char *text)
{
	size_t depth = strspn(text, " ");
	text += depth;
	if (!*text || *text == '#')
		return NULL;
	if (!depth)
		return parse_function(parser, text);
	if (!parser->open.count)
		return expected("NAME:TOTAL:HEAD");
	parser->open.count = PM_MIN(parser->open.count, depth);
	uint32_t instance = parser->open.items[parser->open.count - 1];
	if (*text == '!')
		return parse_metadata(parser->profile, instance, text);
	const char *rest = text;
	struct pm_line_key key;
	if (!scan_key(&rest, &key) || *rest != ':')
		return expected("LINE: COUNT");
	if (key.offset > PM_MAX_LINE_OFFSET)
		return pm_error_new(PM_ECORRUPT, "a line offset is over %d", PM_MAX_LINE_OFFSET);
	rest += 1 + strspn(rest + 1, " ");
	text += rest - text;
	uint64_t count;
	if (!pm_text_scan_u64(&rest, 10, &count) || (*rest && *rest != ' '))
		return parse_inlined(parser, instance, key, text);
	uint32_t line;
	PM_TRY(pm_compiler_add_line(parser->profile, instance, key, count, &line));
	return parse_targets(parser->profile, line, rest);
}

/** The text of an MD5 profile shows each hash in decimal, and no real name is a number. */
static bool has_hashed_names(const struct pm_compiler_profile *profile)
{
	uint64_t hash;
	for (uint32_t id = 0; id < pm_interner_count(&profile->names); id++) {
		if (!parse_decimal(pm_compiler_name_text(profile, id), &hash))
			return false;
	}
	return pm_interner_count(&profile->names) != 0;
}

struct pm_error *pm_llvm_read_text(struct pm_lines *lines, struct pm_compiler_profile *profile)
{
	PM_SCOPED(parser) parser = { .profile = profile };
	profile->compiler = PM_COMPILER_LLVM;
	for (;;) {
		char *text;
		PM_TRY(pm_lines_next(lines, &text));
		if (!text)
			break;
		PM_TRY(pm_error_wrap(parse_line(&parser, text), "line %" PRIu64, lines->number));
	}
	if (has_hashed_names(profile))
		profile->traits |= PM_TRAIT_HASHED_NAMES;
	return NULL;
}

bool pm_llvm_is_text(char *head)
{
	for (char *line; (line = strsep(&head, "\n"));) {
		size_t length = strlen(line);
		while (length && strchr(" \t", line[length - 1]))
			line[--length] = '\0';
		if (!length || line[strspn(line, " ")] == '#')
			continue;
		uint64_t number;
		return *line != ' ' && cut_number(line, &number) && cut_number(line, &number);
	}
	return false;
}
