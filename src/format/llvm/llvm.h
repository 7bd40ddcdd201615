/* LLVM's sample profiles: text, binary and extensible binary. */
#ifndef PM_FORMAT_LLVM_LLVM_H
#define PM_FORMAT_LLVM_LLVM_H

#include "base/lines.h"
#include "profile/compiler_profile.h"

enum pm_llvm_form { PM_LLVM_NONE, PM_LLVM_TEXT, PM_LLVM_BINARY, PM_LLVM_EXTENSIBLE };

struct pm_llvm_options {
	bool compresses;
	bool compresses_symbols; /* even when the rest is not */
	bool hashes_names;
	bool splits_layout; /* functions without inlined calls get a section of their own */
};

/** The form of @input, judged by its head. */
enum pm_llvm_form pm_llvm_form_of(const struct pm_input *input);
/** Whether @head, the first lines of an input, starts as a text profile does. It may be changed. */
bool pm_llvm_is_text(char *head);

/* Readers fill in an empty profile. */
struct pm_error *pm_llvm_read_text(struct pm_lines *lines, struct pm_compiler_profile *profile);
/** Reads either binary form. */
struct pm_error *pm_llvm_read_binary(const uint8_t *bytes, size_t size,
				     struct pm_compiler_profile *profile);

/* Writers take a profile that is ordered. For the binary forms it is also summarized. */
void pm_llvm_write_text(const struct pm_compiler_profile *profile, struct pm_buffer *out);
/** The plain binary form has no room for any of the profile's traits. */
struct pm_error *pm_llvm_write_binary(const struct pm_compiler_profile *profile,
				      struct pm_buffer *out);
struct pm_error *pm_llvm_write_extensible(const struct pm_compiler_profile *profile,
					  const struct pm_llvm_options *options,
					  struct pm_buffer *out);

#endif
