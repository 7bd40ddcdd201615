#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

struct pm_error {
	enum pm_error_code code;
	char *message;
	char *input; /* may be NULL */
};

static const struct pm_error out_of_memory = {
	.code = PM_ENOMEM,
	.message = "out of memory; free some, or use fewer --jobs",
};

struct pm_error *pm_error_nomem(void)
{
	return (struct pm_error *)&out_of_memory;
}

PM_PRINTF(3, 0)
static struct pm_error *make(enum pm_error_code code, const char *cause, const char *format,
			     va_list arguments)
{
	PM_AUTO_FREE char *text = NULL;
	if (vasprintf(&text, format, arguments) < 0) {
		text = NULL;
		return pm_error_nomem();
	}
	PM_AUTO_FREE struct pm_error *error = malloc(sizeof(*error));
	PM_TRY_ALLOC(error);
	*error = (struct pm_error){ .code = code };
	if (!cause)
		error->message = PM_MOVE(text);
	else if (asprintf(&error->message, "%s: %s", text, cause) < 0)
		return pm_error_nomem();
	return PM_MOVE(error);
}

struct pm_error *pm_error_new(enum pm_error_code code, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	struct pm_error *error = make(code, NULL, format, arguments);
	va_end(arguments);
	return error;
}

struct pm_error *pm_error_system(int number, const char *format, ...)
{
	char text[128];
	const char *cause = number == EMFILE ? "Too many open files; raise `ulimit -n`" :
					       strerror_r(number, text, sizeof(text));
	va_list arguments;
	va_start(arguments, format);
	struct pm_error *error =
		make(number == ENOMEM ? PM_ENOMEM : PM_ESYSTEM, cause, format, arguments);
	va_end(arguments);
	return error;
}

struct pm_error *pm_error_wrap(struct pm_error *error, const char *format, ...)
{
	if (!error || error == &out_of_memory)
		return error;
	va_list arguments;
	va_start(arguments, format);
	struct pm_error *wrapped = make(error->code, error->message, format, arguments);
	va_end(arguments);
	if (wrapped != &out_of_memory)
		wrapped->input = PM_MOVE(error->input);
	pm_error_free(error);
	return wrapped;
}

struct pm_error *pm_error_about_input(struct pm_error *error, const char *path)
{
	if (!error || error == &out_of_memory || error->input || (error->input = strdup(path)))
		return error;
	pm_error_free(error);
	return pm_error_nomem();
}

struct pm_error *pm_error_first(struct pm_error *first, struct pm_error *second)
{
	if (!first)
		return second;
	pm_error_free(second);
	return first;
}

enum pm_error_code pm_error_code(const struct pm_error *error)
{
	return error ? error->code : PM_OK;
}

const char *pm_error_message(const struct pm_error *error)
{
	return error ? error->message : "success";
}

const char *pm_error_input(const struct pm_error *error)
{
	return error ? error->input : NULL;
}

void pm_error_free(struct pm_error *error)
{
	if (!error || error == &out_of_memory)
		return;
	free(error->message);
	free(error->input);
	free(error);
}
