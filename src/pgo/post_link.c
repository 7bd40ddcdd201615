#include "pgo/post_link.h"

#include "base/text.h"
#include "object/probes.h"

#include <inttypes.h>

#define MAP_FLAG "-fbasic-block-address-map (with LTO, link with -Wl,--lto-basic-block-address-map)"
/* Code that no range covers is moved out of the way, so too few ranges do harm. */
#define ENOUGH_RANGES 100000

struct pm_error *pm_post_link_count(struct pm_pgo *pgo, const char *tool)
{
	if (!pgo->branches.tables[PM_COUNT_BRANCH].counts.count)
		return pm_error_new(PM_EEMPTY,
				    "there are no branch stacks, which %s needs; record with `perf "
				    "record -b`, or `perfmill record --branches` on any machine",
				    tool);
	PM_TRY(pm_pgo_find_targets(pgo));
	struct pm_target *target = pgo->targets.items;
	PM_TRY(pm_target_count(pgo, target));
	if (!target->counts.totals[PM_COUNT_RANGE])
		return pm_target_idle_error(pgo, target);
	if (pm_share_of(pgo->branches.plain_samples, pgo->samples) > PM_NOTABLE_SHARE)
		pm_notes_add(pgo->notes, PM_NOTE_WARNING,
			     "left out %" PRIu64 " samples without a branch stack",
			     pgo->branches.plain_samples);
	return NULL;
}

/** Appends "NAME: 98.2% of 5000 samples; ", and says so if they are too few. */
static void put_share(const struct pm_pgo *pgo, struct pm_buffer *out)
{
	const struct pm_target *target = pgo->targets.items;
	uint64_t ranges = target->counts.totals[PM_COUNT_RANGE];
	pm_buffer_printf(out, "%s: ", target->name);
	pm_target_put_share(pgo, target, out);
	if (target->is_skewed)
		pm_buffer_text(out, "skewed; ");
	else if (ranges < ENOUGH_RANGES)
		pm_buffer_printf(out, "too few samples: record about %" PRIu64 " times as long; ",
				 ENOUGH_RANGES / ranges + 1);
}

struct pm_error *pm_post_link_lay_out(const struct pm_pgo *pgo,
				      const struct pm_code_layout_options *options,
				      struct pm_code_layout *layout)
{
	const struct pm_target *target = pgo->targets.items;
	PM_SCOPED(pm_block_map) map = { 0 };
	PM_SCOPED(pm_block_counts) counts = { 0 };
	PM_TRY(pm_block_map_init(&map, target->binary));
	if (!map.functions.count)
		return pm_error_new(
			PM_EEMPTY,
			"%s has no basic block address map; build it with clang " MAP_FLAG
			", and do not strip it",
			target->path);
	PM_TRY(pm_block_counts_init(&counts, &map, &target->counts));
	PM_TRY(pm_code_layout_init(layout, target->binary, &map, &counts, options));
	if (!layout->functions.count)
		return pm_error_new(PM_EEMPTY,
				    "no function that ran in %s has both a block address map and a "
				    "symbol of its own; build all of it with " MAP_FLAG
				    ", and do not strip it",
				    target->path);
	double lost = pm_share_of(counts.unmapped_ranges, target->counts.totals[PM_COUNT_RANGE]);
	if (lost > PM_NOTABLE_SHARE)
		pm_notes_add(
			pgo->notes, PM_NOTE_WARNING,
			"%.0f%% of the code that ran in %s has no block address map; build all "
			"of it with " MAP_FLAG,
			100 * lost, target->name);
	if (layout->cold_blocks && pm_binary_has_probes(target->binary))
		pm_notes_add(pgo->notes, PM_NOTE_SUMMARY,
			     "Clang 22 cannot split functions that have pseudo-probes; if it stops "
			     "at a .sleb128 expression, convert with --layout-only");
	pm_notes_count(pgo->notes, PM_NOTE_WARNING, layout->namesakes,
		       "left out {count} function{s} whose name another has too; build with -g or "
		       "-funique-internal-linkage-names");
	return NULL;
}

void pm_post_link_note_propeller(const struct pm_pgo *pgo, const struct pm_code_layout *layout,
				 const char *clusters_path, const char *symbols_path)
{
	PM_SCOPED(pm_buffer) line = { 0 };
	put_share(pgo, &line);
	pm_notes_add(pgo->notes, PM_NOTE_SUMMARY,
		     "%s%zu functions, %zu blocks placed, %zu split off", pm_buffer_string(&line),
		     layout->functions.count, layout->ids.count, layout->cold_blocks);
	line.size = 0;
	if (symbols_path)
		pm_buffer_printf(&line,
				 "; link with -fuse-ld=lld -Wl,--symbol-ordering-file=%s "
				 "-Wl,--no-warn-symbol-ordering",
				 symbols_path);
	pm_notes_add(
		pgo->notes, PM_NOTE_SUMMARY,
		"compile as before, with -ffunction-sections -fbasic-block-sections=list=%s in "
		"place of -fbasic-block-address-map%s",
		pm_text_equal(clusters_path, "-") ? "FILE" : clusters_path,
		pm_buffer_string(&line));
}

void pm_post_link_note_bolt(const struct pm_pgo *pgo, const char *path)
{
	const struct pm_target *target = pgo->targets.items;
	struct pm_section relocations;
	if (!pm_binary_section(target->binary, ".rela.text", &relocations))
		pm_notes_add(pgo->notes, PM_NOTE_WARNING,
			     "BOLT cannot move the functions of %s, which has no relocations; link "
			     "it with -Wl,--emit-relocs",
			     target->name);
	PM_SCOPED(pm_buffer) share = { 0 };
	put_share(pgo, &share);
	pm_notes_add(pgo->notes, PM_NOTE_SUMMARY, "%s%zu branches, %zu ranges",
		     pm_buffer_string(&share), target->counts.tables[PM_COUNT_BRANCH].counts.count,
		     target->counts.tables[PM_COUNT_RANGE].counts.count);
	pm_notes_add(pgo->notes, PM_NOTE_SUMMARY, "next: perf2bolt %s --pa -p %s -o %s.fdata",
		     target->path, pm_text_equal(path, "-") ? "FILE" : path, target->name);
}
