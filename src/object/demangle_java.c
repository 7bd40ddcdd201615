/* The grammar of descriptors is in the Java Virtual Machine Specification, section 4.3. */
#include "object/demangle.h"

/** Takes "Ljava/lang/String;". */
static bool put_class(const char **text, struct pm_buffer *out)
{
	const char *first = *text + 1;
	const char *end = **text == 'L' ? first + strcspn(first, ";()") : *text;
	if (end <= first || *end != ';')
		return false;
	for (const char *next = first; next < end; next++)
		pm_buffer_char(out, *next == '/' ? '.' : *next);
	*text = end + 1;
	return true;
}

static bool put_type(const char **text, struct pm_buffer *out)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const words[] = { "byte", "char", "double", "float",
					     "int",  "long", "short",  "boolean" };
	size_t dimensions = strspn(*text, "[");
	*text += dimensions;
	const char *letter = **text ? strchr(letters, **text) : NULL;
	if (letter) {
		pm_buffer_text(out, words[letter - letters]);
		++*text;
	} else if (!put_class(text, out)) {
		return false;
	}
	while (dimensions--)
		pm_buffer_text(out, "[]");
	return true;
}

static bool put_method(const char *next, struct pm_buffer *out)
{
	const char *parameters = put_class(&next, out) ? strchr(next, '(') : NULL;
	if (!parameters || parameters == next)
		return false;
	/* perf writes a constructor as "shop.Cart<init>()". */
	if (*next != '<')
		pm_buffer_char(out, '.');
	pm_buffer_bytes(out, next, (size_t)(++parameters - next));
	for (next = parameters; *next != ')';) {
		if (next > parameters)
			pm_buffer_text(out, ", ");
		if (!put_type(&next, out))
			return false;
	}
	pm_buffer_char(out, ')');
	return true;
}

bool pm_demangle_java(const char *name, struct pm_buffer *out)
{
	size_t start = out->size;
	if (put_method(name, out))
		return true;
	out->size = start;
	return false;
}
