#include "rewrite/disguise.h"

#include <errno.h>
#include <sys/random.h>

#define ALIAS_DIGITS 12

struct pm_error *pm_disguise_init(struct pm_disguise *disguise, const char *key)
{
	SHA256Init(&disguise->keyed);
	if (key) {
		SHA256Update(&disguise->keyed, (const uint8_t *)key, strlen(key) + 1);
		return NULL;
	}
	uint8_t drawn[SHA256_DIGEST_LENGTH];
	if (getentropy(drawn, sizeof(drawn)) != 0)
		return pm_error_system(errno, "cannot draw a random key (give --hash-key)");
	SHA256Update(&disguise->keyed, drawn, sizeof(drawn));
	return NULL;
}

struct pm_alias pm_disguise_alias(const struct pm_disguise *disguise, const char *text)
{
	SHA2_CTX hash = disguise->keyed;
	char digits[SHA256_DIGEST_STRING_LENGTH];
	SHA256Update(&hash, (const uint8_t *)text, strlen(text));
	SHA256End(&hash, digits);
	/* With a letter first, readers of perf's text cannot take it for a number. */
	struct pm_alias alias = { "h" };
	memcpy(alias.text + 1, digits, ALIAS_DIGITS);
	return alias;
}
