/* A tar archive stands for the one recording or profile in it. Its other files are companions. */
#include "base/tar.h"

#include "base/decompress.h"
#include "base/text.h"
#include "job/load.h"

#define MAX_LISTED 4

/** How good a claim a member has to be what the user means. */
enum claim { NO_CLAIM, AS_PROFILE, AS_RECORDING };

struct candidates {
	enum claim claim; /* the best that any member has */
	size_t count;
	size_t first[MAX_LISTED];
};

static enum pm_certainty recognize(const struct pm_input *input)
{
	return pm_tar_recognizes(input) ? PM_IS_THIS_KIND : PM_NOT_THIS_KIND;
}

static struct pm_error *judge(const struct pm_tar *tar, size_t index, enum claim *out)
{
	PM_AUTO(pm_input) member = NULL;
	PM_TRY(pm_tar_open_stream(tar, index, &member));
	if (pm_decompress_recognizes(member)) {
		PM_AUTO(pm_input) packed = PM_MOVE(member);
		PM_AUTO(pm_error) damage = pm_decompress_open(packed, NULL, &member);
		if (damage && pm_error_code(damage) == PM_ENOMEM)
			return PM_MOVE(damage);
	}
	const struct pm_input_kind *kind = NULL;
	if (!member || !member->head_size || pm_input_judge(member, &kind) < PM_LIKELY_THIS_KIND)
		*out = NO_CLAIM;
	else
		*out = kind->contents & PM_CONTENT_RECORDS ? AS_RECORDING : AS_PROFILE;
	return NULL;
}

static struct pm_error *find_candidates(const struct pm_tar *tar, struct candidates *found)
{
	for (size_t index = 0; index < pm_tar_count(tar); index++) {
		enum claim claim = NO_CLAIM;
		PM_TRY(judge(tar, index, &claim));
		if (claim > found->claim)
			*found = (struct candidates){ .claim = claim };
		if (claim == found->claim && found->count++ < MAX_LISTED)
			found->first[found->count - 1] = index;
	}
	return NULL;
}

static bool holds_build_id_cache(const struct pm_tar *tar)
{
	for (size_t index = 0; index < pm_tar_count(tar); index++) {
		const char *name = pm_text_base_name(pm_tar_name(tar, index));
		if (pm_text_equal(name, "elf") || pm_text_equal(name, "vdso"))
			return true;
	}
	return false;
}

static struct pm_error *refuse(const struct pm_tar *tar, const struct candidates *found)
{
	if (found->claim == NO_CLAIM && holds_build_id_cache(tar))
		return pm_error_new(PM_EUNSUPPORTED,
				    "the tar archive holds binaries, as `perf archive` packs them, "
				    "but no recording; unpack it into ~/.debug and give perf.data");
	PM_SCOPED(pm_buffer) names = { 0 };
	for (size_t i = 0; i < PM_MIN(found->count, MAX_LISTED); i++)
		pm_buffer_printf(&names, "%s%s", i ? ", " : "", pm_tar_name(tar, found->first[i]));
	pm_buffer_text(&names, found->count > MAX_LISTED ? ", ..." : "");
	if (found->claim == NO_CLAIM)
		return pm_error_new(
			PM_EUNSUPPORTED,
			"the tar archive holds no recording or profile (its files: %s); "
			"pack the file that `perf record` wrote, not a link to it",
			found->count ? pm_buffer_string(&names) : "none");
	return pm_error_new(
		PM_EUNSUPPORTED,
		"the tar archive holds %zu %s (%s); unpack it and name one, or pipe one "
		"in as - with `tar -xOf ARCHIVE NAME`",
		found->count, found->claim == AS_RECORDING ? "recordings" : "profiles",
		pm_buffer_string(&names));
}

static struct pm_error *unwrap(const struct pm_job *job, struct pm_input *input,
			       struct pm_input **out)
{
	PM_AUTO(pm_tar) tar = NULL;
	PM_TRY(pm_tar_read(input, job->notes, &tar));
	struct candidates found = { 0 };
	PM_TRY(find_candidates(tar, &found));
	if (found.count != 1 || found.claim == NO_CLAIM)
		return refuse(tar, &found);
	bool is_named_data =
		pm_text_equal(pm_text_base_name(pm_tar_name(tar, found.first[0])), "data");
	PM_TRY(pm_tar_into_input(PM_MOVE(tar), found.first[0], input->name, out));
	(*out)->is_directory = is_named_data && pm_reader_recognizes(*out);
	return NULL;
}

const struct pm_input_kind pm_input_tar = {
	.description = "a tar archive",
	.recognize = recognize,
	.unwrap = unwrap,
};
