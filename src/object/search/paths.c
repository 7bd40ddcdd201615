#include "object/search/paths.h"

#include "base/buffer.h"

void pm_paths_add(struct pm_paths *paths, const char *format, ...)
{
	PM_SCOPED(pm_buffer) path = { 0 };
	va_list arguments;
	va_start(arguments, format);
	pm_buffer_vprintf(&path, format, arguments);
	va_end(arguments);
	const char *copy = pm_arena_string(&paths->text, pm_buffer_string(&path));
	PM_AUTO(pm_error) error = copy ? PM_VECTOR_PUSH(&paths->list, copy) : NULL;
	paths->failed |= path.failed || !copy || error;
}

void pm_paths_fini(struct pm_paths *paths)
{
	PM_VECTOR_FINI(&paths->list);
	pm_arena_fini(&paths->text);
}
