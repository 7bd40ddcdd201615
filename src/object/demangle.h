/* C++, Rust, OCaml and Java names as their authors wrote them. */
#ifndef PM_OBJECT_DEMANGLE_H
#define PM_OBJECT_DEMANGLE_H

#include "base/buffer.h"

enum pm_name_style {
	PM_NAMES_FULL,	/* ns::f(int), so that overloads differ; no symbol version */
	PM_NAMES_BRIEF, /* ns::f, as perf prints it */
};

/** A quick test: false means that pm_demangle() would be. */
bool pm_demangle_may_change(const char *name);
/** Appends the readable form of @name. False, with nothing appended, if that is @name itself. */
bool pm_demangle(const char *name, enum pm_name_style style, struct pm_buffer *out);
/** The same for Java alone: the JVM's "Lshop/Cart;total(I)J" becomes "shop.Cart.total(int)". */
bool pm_demangle_java(const char *name, struct pm_buffer *out);

#endif
