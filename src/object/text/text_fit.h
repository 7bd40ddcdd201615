/*
 * Tests a text against a line table. The table has the line and column of a token for every few
 * instructions, so nearly any edit that moves code leaves some of them on a blank or inside a word.
 */
#ifndef PM_OBJECT_TEXT_TEXT_FIT_H
#define PM_OBJECT_TEXT_TEXT_FIT_H

#include "object/dwarf/file_facts.h"
#include "object/text/source_file.h"

/** 0 if @file fits; else the first line that does not. */
uint32_t pm_text_first_misfit(const struct pm_source_file *file, const struct pm_file_facts *facts,
			      const char *path);

#endif
