/*
 *   header     magic, version, 0
 *   summary    version 3 only: tag, five totals, cutoffs; no length word
 *   names      tag, length, [version 3: files], names [version 3: each with a file index]
 *   functions  tag, length, count, each with head count, [version 3: time] and instance
 *   modules, working set   which GCC does not use
 *
 * A string's length counts 4-byte words in version 1, and bytes from version 2 on.
 */
#ifndef PM_FORMAT_GCOV_LAYOUT_H
#define PM_FORMAT_GCOV_LAYOUT_H

#define GCOV_MAGIC 0x67636461
#define GCOV_TAG_SUMMARY 0xa8000000
#define GCOV_TAG_NAMES 0xaa000000
#define GCOV_TAG_FUNCTIONS 0xac000000
#define GCOV_TAG_MODULES 0xae000000
#define GCOV_TAG_WORKING_SET 0xaf000000

#define GCOV_WORD_BYTES 4
#define GCOV_ANY_FILE 0xffffffff
#define GCOV_CALL_TARGET 7
#define GCOV_DISCRIMINATOR_BITS 16
#define GCOV_DISCRIMINATOR_MASK 0xffff
#define GCOV_WORKING_SET_WORDS 384

#endif
