#include "inspect/tracepoints/print_format.h"

#include "base/text.h"

#define MAX_NESTING 64
/* The library's trees, which it walks by recursion, are as deep as an expression is long. */
#define MAX_OPERANDS 512
#define MAX_DIVISOR (UINT64_C(1) << 62)
#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

struct checker {
	const struct pm_trace_fields *fields;
	const char *next;
	unsigned depth;
	unsigned operands;
	bool wants_constant;
	bool is_in_branch; /* of a conditional, with no brackets between */
};

/* A letter for each argument: an expression, a dynamic field, a string, or a table of pairs. */
static const struct helper {
	const char *name;
	const char *arguments;
} helpers[] = {
	{ "__print_flags", "est" },
	{ "__print_symbolic", "et" },
	{ "__print_hex", "ee" },
	{ "__print_hex_str", "ee" },
	{ "__print_array", "eee" },
	{ "__get_str", "f" },
	{ "__get_rel_str", "f" },
	{ "__get_bitmask", "f" },
	{ "__get_cpumask", "f" },
	{ "__get_dynamic_array", "f" },
	{ "__get_rel_dynamic_array", "f" },
	{ "__get_dynamic_array_len", "f" },
	{ "__get_rel_dynamic_array_len", "f" },
	{ "__builtin_expect", "ee" },
};

static const char *const binary_operators[] = {
	"<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+",
	"-",  "*",  "/",  "%",	"&",  "|",  "^",  "<",	">"
};

static char peek(struct checker *checker)
{
	checker->next += strspn(checker->next, " \t");
	return *checker->next;
}

static bool accept(struct checker *checker, const char *token)
{
	return peek(checker) && pm_text_skip(&checker->next, token);
}

static size_t word_length(struct checker *checker)
{
	return peek(checker) ? strspn(checker->next, NAME_CHARACTERS) : 0;
}

static bool accept_word(struct checker *checker, const char *word)
{
	return word_length(checker) == strlen(word) && accept(checker, word);
}

static bool check_field(struct checker *checker, bool must_be_dynamic)
{
	size_t length = word_length(checker);
	const struct pm_trace_field *field =
		pm_trace_fields_find(checker->fields, checker->next, length);
	checker->next += length;
	return field && !checker->wants_constant &&
	       (!must_be_dynamic || (field->is_dynamic && field->size == 4));
}

/** Steps over a conversion whose width is bounded, from behind its percent sign. */
static bool check_conversion(const char **text)
{
	const char *next = *text;
	size_t flags = strspn(next, "#-+ .hlLzZ" DIGITS);
	for (size_t i = 0; i < flags; i++) {
		if (strspn(next + i, DIGITS) > 3)
			return false;
	}
	next += flags;
	if (flags && next[-1] == '.' && pm_text_starts_with(next, "*s"))
		next++;
	*text = next + 1;
	return flags < 12 && *next && strchr("%cdiouxXps", *next);
}

static bool check_string(struct checker *checker, bool is_format)
{
	if (peek(checker) != '"')
		return false;
	while (accept(checker, "\"")) {
		const char *next = checker->next;
		while (*next != '"') {
			char character = *next++;
			if (!character || (character == '\\' && !*next++))
				return false;
			if (is_format && character == '%' && !check_conversion(&next))
				return false;
		}
		checker->next = next + 1;
	}
	return true;
}

static bool check_character(struct checker *checker)
{
	const char *text = checker->next;
	if (strchr("\\'", text[1]) || text[2] != '\'')
		return false;
	checker->next += 3;
	return true;
}

/** Steps over "unsigned long *)" if that is next. */
static bool accept_type(struct checker *checker)
{
	struct checker ahead = *checker;
	size_t words = 0;
	for (size_t length; (length = word_length(&ahead)) && !strchr(DIGITS, *ahead.next);
	     words++) {
		if (accept_word(&ahead, "REC"))
			return false;
		ahead.next += length;
	}
	accept(&ahead, "*");
	if (!words || !accept(&ahead, ")"))
		return false;
	*checker = ahead;
	return true;
}

static bool check_expression(struct checker *checker);

static bool check_table(struct checker *checker)
{
	do {
		checker->wants_constant = true;
		checker->operands = 0;
		if (!accept(checker, "{") || !check_expression(checker) || !accept(checker, ","))
			return false;
		/* Some tables end with a null pointer in the place of a name. */
		bool has_name = peek(checker) == '"' ? check_string(checker, false) :
						       check_expression(checker);
		if (!has_name || !accept(checker, "}"))
			return false;
		checker->wants_constant = false;
	} while (accept(checker, ","));
	return true;
}

static bool check_call(struct checker *checker, const char *arguments)
{
	if (checker->wants_constant)
		return false;
	for (const char *kind = arguments; *kind; kind++) {
		unsigned operands = checker->operands;
		if (!accept(checker, kind == arguments ? "(" : ","))
			return false;
		if ((*kind == 'e' && !check_expression(checker)) ||
		    (*kind == 'f' && !check_field(checker, true)) ||
		    (*kind == 's' && !check_string(checker, false)) ||
		    (*kind == 't' && !check_table(checker)))
			return false;
		if (*kind == 't')
			checker->operands = operands;
	}
	return accept(checker, ")");
}

/** The library's parser crashes on operators in an index, and on "a ? b : c[1]". */
static bool check_index(struct checker *checker)
{
	if (checker->is_in_branch)
		return false;
	if (accept_word(checker, "REC"))
		return accept(checker, "->") && check_field(checker, false) && accept(checker, "]");
	size_t length = word_length(checker);
	if (!length || !strchr(DIGITS, *checker->next))
		return false;
	checker->next += length;
	return accept(checker, "]");
}

static bool check_operand(struct checker *checker)
{
	if (++checker->operands > MAX_OPERANDS)
		return false;
	if (accept(checker, "-") || accept(checker, "!") || accept(checker, "~"))
		return !strchr("-+!~", peek(checker)) && check_operand(checker);
	if (accept(checker, "(")) {
		if (accept_type(checker))
			return word_length(checker) || strchr("(-~", peek(checker)) ?
				       check_operand(checker) :
				       true;
		return check_expression(checker) && accept(checker, ")");
	}
	if (peek(checker) == '"')
		return !checker->wants_constant && check_string(checker, false);
	if (peek(checker) == '\'')
		return check_character(checker);
	if (accept_word(checker, "REC")) {
		if (!accept(checker, "->") || !check_field(checker, false))
			return false;
		return !accept(checker, "[") || check_index(checker);
	}
	if (accept_word(checker, "sizeof"))
		return false; /* libtraceevent 1.7 reads freed memory there */
	for (size_t i = 0; i < PM_COUNTOF(helpers); i++) {
		if (accept_word(checker, helpers[i].name))
			return check_call(checker, helpers[i].arguments);
	}
	size_t length = word_length(checker);
	checker->next += length;
	return length > 0;
}

/** The library folds constants as it parses, and would divide by zero there. */
static bool is_divisor_next(struct checker ahead)
{
	size_t length = word_length(&ahead);
	if (!length || strtoull(ahead.next, NULL, 0) - 1 >= MAX_DIVISOR)
		return false;
	ahead.next += length;
	/* It also takes "4 / 2 * 0" to divide by the product. */
	return !peek(&ahead) || !strchr("*/%[", peek(&ahead));
}

/** Leaves a division by anything but a plain number unread, which fails the check. */
static bool accept_binary_operator(struct checker *checker)
{
	for (size_t i = 0; i < PM_COUNTOF(binary_operators); i++) {
		struct checker ahead = *checker;
		if (!accept(&ahead, binary_operators[i]))
			continue;
		if (strchr("/%", *binary_operators[i]) && !is_divisor_next(ahead))
			return false;
		*checker = ahead;
		return true;
	}
	return false;
}

static bool check_operations(struct checker *checker)
{
	if (++checker->depth > MAX_NESTING)
		return false;
	do {
		if (!check_operand(checker))
			return false;
	} while (accept_binary_operator(checker));
	if (accept(checker, "?")) {
		checker->is_in_branch = true;
		if (!check_operations(checker) || !accept(checker, ":") ||
		    !check_operations(checker))
			return false;
	}
	checker->depth--;
	return true;
}

static bool check_expression(struct checker *checker)
{
	bool was_in_branch = checker->is_in_branch;
	checker->is_in_branch = false;
	bool is_sound = check_operations(checker);
	checker->is_in_branch = was_in_branch;
	return is_sound;
}

bool pm_print_format_is_sound(const struct pm_trace_fields *fields)
{
	struct checker checker = { .fields = fields, .next = fields->print_format };
	if (!fields->is_regular || !checker.next || !check_string(&checker, true))
		return false;
	while (accept(&checker, ",")) {
		checker.operands = 0;
		if (!check_expression(&checker))
			return false;
	}
	accept(&checker, "\n");
	return !peek(&checker);
}
