#include "base/function_name.h"

#include "base/text.h"

/** Steps over the template arguments at @text, if there are any. */
static const char *skip_arguments(const char *text)
{
	if (*text != '<')
		return text;
	for (unsigned depth = 0; *text; text++) {
		depth += (unsigned)(*text == '<') - (unsigned)(*text == '>');
		if (!depth)
			return text + 1;
	}
	return text;
}

/** Not any dot: in Go and Java, what follows one is another function. */
static bool is_clone_suffix(const char *rest)
{
	static const char *const numbered[] = { ".cold.",     ".part.", ".isra.",  ".constprop.",
						".lto_priv.", ".llvm.", ".__uniq." };
	for (size_t i = 0; i < PM_COUNTOF(numbered); i++) {
		if (pm_text_starts_with(rest, numbered[i]) &&
		    strspn(rest + strlen(numbered[i]), "0123456789"))
			return true;
	}
	return pm_text_equal(rest, ".cold") || pm_text_equal(rest, ".localalias") ||
	       pm_text_starts_with(rest, " [clone ");
}

size_t pm_name_size_without_clone(const char *full)
{
	size_t size = strcspn(full, ". ");
	while (full[size] && !(size && is_clone_suffix(full + size)))
		size += 1 + strcspn(full + size + 1, ". ");
	return size;
}

static bool is_only_suffix(const char *rest)
{
	if (is_clone_suffix(rest) || pm_text_starts_with(rest, "[abi:") ||
	    pm_text_starts_with(rest, "@@"))
		return true;
	/* A lambda goes by the name of the function around it, and is not that function. */
	return !*rest || (*rest == '(' && !strstr(rest, ")::") && !strstr(rest, " const::"));
}

static bool starts_as(const char *typed, const char *full)
{
	for (const char *start = typed; *typed; typed++, full++) {
		if (*typed != '<' && typed != start)
			full = skip_arguments(full);
		if (*typed != *full)
			return false;
	}
	return is_only_suffix(skip_arguments(full));
}

bool pm_name_is_of(const char *typed, const char *full)
{
	if (!*typed)
		return false;
	for (const char *start = full; !starts_as(typed, start); start++) {
		/* The name of a template comes after its return type. */
		start += strcspn(start, " <(");
		while (*start == '<') {
			start = skip_arguments(start);
			start += strcspn(start, " <(");
		}
		if (*start != ' ')
			return false;
	}
	return true;
}
