/* Keyed hashes to show in place of names and paths. Equal texts get equal hashes. */
#ifndef PM_REWRITE_DISGUISE_H
#define PM_REWRITE_DISGUISE_H

#include "base/error.h"

#include <sha2.h>

struct pm_disguise {
	SHA2_CTX keyed;
};

/** Fits a thread's name, which has 15 characters. */
struct pm_alias {
	char text[16];
};

/** Without a @key it draws one, so that nobody can confirm a guess at a name. */
struct pm_error *pm_disguise_init(struct pm_disguise *disguise, const char *key);
struct pm_alias pm_disguise_alias(const struct pm_disguise *disguise, const char *text);

#endif
