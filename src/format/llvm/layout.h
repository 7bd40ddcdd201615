/* The numbers of LLVM's binary profile forms. Unless said, each number in a file is a ULEB128. */
#ifndef PM_FORMAT_LLVM_LAYOUT_H
#define PM_FORMAT_LLVM_LAYOUT_H

#include "profile/compiler_profile.h"

#define LLVM_BINARY_MAGIC UINT64_C(0x5350524f463432ff)
#define LLVM_EXTENSIBLE_MAGIC UINT64_C(0x5350524f46343204)
#define LLVM_VERSION 103
/* It differs only in what the sections' flags may say. */
#define LLVM_NEWEST_VERSION 104
/* Its functions are blocks of several kinds, in a section of their own. */
#define LLVM_COMPOSITE_VERSION 105
/* Four fixed 64-bit words: type, flags, file offset, size. */
#define LLVM_SECTION_ENTRY_BYTES 32

enum llvm_section_type {
	LLVM_SECTION_SUMMARY = 1,
	LLVM_SECTION_NAMES = 2,
	LLVM_SECTION_SYMBOLS = 3,
	LLVM_SECTION_OFFSETS = 4,
	LLVM_SECTION_METADATA = 5,
	LLVM_SECTION_CONTEXTS = 6,
	LLVM_SECTION_FUNCTIONS = 32,
};

/* The low half of a section's flags is common to all types, and the high half is its own. */
#define LLVM_COMPRESSED UINT64_C(1)
#define LLVM_FLAT UINT64_C(2)
#define LLVM_OWN_FLAG(bit) (UINT64_C(1) << (32 + (bit)))
#define LLVM_SUMMARY_VTABLES LLVM_OWN_FLAG(5)
/* That one, and those of the table below. */
#define LLVM_SUMMARY_FLAGS                                                               \
	(LLVM_SUMMARY_VTABLES | LLVM_OWN_FLAG(0) | LLVM_OWN_FLAG(1) | LLVM_OWN_FLAG(2) | \
	 LLVM_OWN_FLAG(4))
#define LLVM_NAMES_HASHED LLVM_OWN_FLAG(0)
#define LLVM_NAMES_FIXED_WIDTH LLVM_OWN_FLAG(1)
#define LLVM_NAMES_UNIQUE LLVM_OWN_FLAG(2)
/* Three counts, then that many hashes: three search trees, each in breadth-first order. */
#define LLVM_NAMES_EYTZINGER LLVM_OWN_FLAG(3)
#define LLVM_SYMBOLS_HASHED LLVM_OWN_FLAG(0)
#define LLVM_OFFSETS_ORDERED LLVM_OWN_FLAG(0)
#define LLVM_METADATA_CHECKSUMS LLVM_OWN_FLAG(0)
#define LLVM_METADATA_ATTRIBUTES LLVM_OWN_FLAG(1)

static const struct {
	unsigned trait;
	uint64_t flag;
} llvm_summary_flags[] = {
	{ PM_TRAIT_PARTIAL, LLVM_OWN_FLAG(0) },
	{ PM_TRAIT_CONTEXTS, LLVM_OWN_FLAG(1) },
	{ PM_TRAIT_FLOW_SENSITIVE, LLVM_OWN_FLAG(2) },
	{ PM_TRAIT_PREINLINED, LLVM_OWN_FLAG(4) },
};

#endif
