#include "pgo/suffixes.h"

#include "base/text.h"

#define DIGITS "0123456789"
#define MODULE_HASH_DIGITS 32

/** The length without a last ".WORD" or ".WORD.NUMBER". */
static size_t without_suffix(const char *name, size_t length, const char *word)
{
	size_t end = length;
	while (end && name[end - 1] >= '0' && name[end - 1] <= '9')
		end--;
	end = end && end < length && name[end - 1] == '.' ? end - 1 : length;
	size_t size = strlen(word);
	return end > size && memcmp(name + end - size, word, size) == 0 ? end - size : length;
}

/** Where ThinLTO splits a module, as for CFI, it exports local functions with ".MD5" behind. */
static size_t without_module_hash(const char *name, size_t length)
{
	if (length <= MODULE_HASH_DIGITS + 1)
		return length;
	size_t dot = length - MODULE_HASH_DIGITS - 1;
	bool is_hash = name[dot] == '.' &&
		       strspn(name + dot + 1, DIGITS "abcdef") == MODULE_HASH_DIGITS &&
		       without_suffix(name, length, ".__uniq") == length;
	return is_hash ? dot : length;
}

static size_t without_suffixes(const char *name, size_t length, const char *const *words)
{
	for (const char *const *word = words; *word;) {
		size_t shorter = without_suffix(name, length, *word);
		word = shorter < length ? words : word + 1;
		length = shorter;
	}
	return length;
}

/**
 * Clang reads a profile early, so it knows a function by the name that its front end gave, which
 * pgo/clang_names.h is about. Later passes add these.
 */
static size_t length_for_llvm(const char *name)
{
	static const char *const late[] = { ".llvm",	    ".part",	  ".cold",     ".__part",
					    ".resume",	    ".destroy",	  ".cleanup",  ".noalloc",
					    ".specialized", ".memprof",	  ".cfi",      ".cfi_jt",
					    ".isra",	    ".constprop", ".lto_priv", NULL };
	size_t length = strlen(name);
	for (size_t before = 0; length != before;) {
		before = length;
		length = without_suffixes(name, without_module_hash(name, length), late);
	}
	return length;
}

size_t pm_name_length(const char *name, enum pm_suffix_rule rule)
{
	static const char *const gcc[] = { ".isra", ".constprop",  ".lto_priv", ".part",
					   ".cold", ".localalias", NULL };
	if (rule == PM_SUFFIXES_KEPT || !*name || !strchr(name + 1, '.'))
		return strlen(name);
	if (rule == PM_SUFFIXES_ALL)
		return 1 + strcspn(name + 1, ".");
	return rule == PM_SUFFIXES_LLVM ? length_for_llvm(name) :
					  without_suffixes(name, strlen(name), gcc);
}

size_t pm_name_length_unsplit(const char *name)
{
	static const char *const parts[] = { ".cold", ".__part", ".eh", NULL };
	return without_suffixes(name, strlen(name), parts);
}

/**
 * Debug info calls an inlined constructor or destructor C4 or D4, which is no symbol's name.
 * Returns the place of that 4 in a mangled name, or 0.
 */
static size_t find_unified_variant(const char *name)
{
	if (!pm_text_starts_with(name, "_Z"))
		return 0;
	const char *end = name + strlen(name);
	for (const char *at = name; at < end;) {
		uint64_t length;
		if (strchr("CD", at[0]) && at[1] == '4' && at[2] && strchr("EIB", at[2]))
			return (size_t)(at + 1 - name);
		/* The digits of S1_, T0_, A3_ and of a literal such as Li5E are no lengths. */
		if (strchr("STA", at[0]) && at[1 + strspn(at + 1, DIGITS)] == '_')
			at += 2 + strspn(at + 1, DIGITS);
		else if (at[0] == 'L' && at[1] >= 'a' && at[1] <= 'z')
			at += strcspn(at, "E");
		else if (pm_text_scan_u64(&at, 10, &length))
			at += PM_MIN(length, (uint64_t)(end - at));
		else
			at++;
	}
	return 0;
}

static size_t variant_to_rename(const char *name, enum pm_suffix_rule rule)
{
	return rule == PM_SUFFIXES_GCC_16 ? find_unified_variant(name) : 0;
}

void pm_name_put_cut(const char *name, enum pm_suffix_rule rule, struct pm_buffer *out)
{
	size_t variant = variant_to_rename(name, rule);
	pm_buffer_bytes(out, name, pm_name_length(name, rule));
	if (variant && variant < out->size)
		out->data[variant] = '2';
}

static void put_cut_name(const void *rule, const char *name, struct pm_buffer *out)
{
	pm_name_put_cut(name, *(const enum pm_suffix_rule *)rule, out);
}

struct pm_error *pm_suffixes_cut(struct pm_compiler_profile *profile, enum pm_suffix_rule rule)
{
	const struct pm_compiler_edit edit = { .rename = put_cut_name, .context = &rule };
	PM_VECTOR_EACH(name, &profile->names.keys) {
		if (pm_name_length(name->bytes, rule) != name->size ||
		    variant_to_rename(name->bytes, rule))
			return pm_compiler_profile_edit(profile, &edit);
	}
	return NULL;
}
