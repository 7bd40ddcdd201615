/* Java methods as the JVM spells them, "Lshop/Cart;total(I)J", and as perf shows them. */
#ifndef PM_OBJECT_DEMANGLE_JAVA_H
#define PM_OBJECT_DEMANGLE_JAVA_H

#include "base/buffer.h"

/** A quick test: false means that pm_demangle_java() would be. */
static inline bool pm_demangle_java_may_change(const char *name)
{
	return name[0] == 'L' && strchr(name, ';');
}

/** Appends "shop.Cart.total(int)". False, with nothing appended, for any other kind of name. */
bool pm_demangle_java(const char *name, struct pm_buffer *out);

#endif
