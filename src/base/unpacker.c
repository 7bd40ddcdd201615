#include "base/unpacker.h"

#include "base/text.h"

#include <errno.h>

#define BLOCK_BYTES (128 * PM_KIB)
#define STEP_BYTES (16 * PM_KIB)
/* Every sample has its own time, so even the largest stack dumps shrink less than this. */
#define MAX_EXPANSION 8192
#define ANY_EXPANSION_BYTES (256 * PM_MIB)

static la_ssize_t feed(struct archive *archive PM_UNUSED, void *context, const void **out_bytes)
{
	struct pm_unpacker *unpacker = context;
	size_t size = 0;
	if (!unpacker->input_error)
		unpacker->input_error =
			pm_input_read(unpacker->input, unpacker->block, BLOCK_BYTES, &size);
	if (!unpacker->input_error && unpacker->inspect)
		unpacker->input_error = unpacker->inspect(unpacker, unpacker->block, size);
	unpacker->input_has_ended = !size;
	*out_bytes = unpacker->block;
	return unpacker->input_error ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static struct pm_error *failure(struct pm_unpacker *unpacker)
{
	if (unpacker->input_error)
		return PM_MOVE(unpacker->input_error);
	PM_TRY_ALLOC(unpacker->library.archive_errno(unpacker->archive) != ENOMEM);
	const char *cause = unpacker->library.archive_error_string(unpacker->archive);
	return pm_error_new(PM_ECORRUPT,
			    "its %s data cannot be unpacked (%s); copy it again, or pipe in what "
			    "`%s` makes of it",
			    unpacker->format, cause ? cause : "it is cut short", unpacker->format);
}

/** Data that merely ends early is used up to there. After other damage, none of it is trusted. */
static struct pm_error *stop(struct pm_unpacker *unpacker)
{
	if (unpacker->input_error || !unpacker->input_has_ended || !unpacker->unpacked_bytes)
		return failure(unpacker);
	unpacker->is_cut = true;
	pm_notes_item(unpacker->notes, PM_NOTE_DAMAGE,
		      "packed data is cut short; used what comes before the cut", "%s (%s)",
		      unpacker->input->name, unpacker->format);
	return NULL;
}

struct pm_error *pm_libarchive_load(struct pm_libarchive *out)
{
	return PM_LATE_NEED(PM_LIBARCHIVE_SONAME, PM_LIBARCHIVE_FUNCTIONS, out);
}

static int teach_filter(const struct pm_libarchive *library, struct archive *archive,
			const char *format)
{
	if (pm_text_equal(format, "gzip"))
		return library->archive_read_support_filter_gzip(archive);
	if (pm_text_equal(format, "zstd"))
		return library->archive_read_support_filter_zstd(archive);
	return pm_text_equal(format, "xz") ? library->archive_read_support_filter_xz(archive) :
					     library->archive_read_support_filter_bzip2(archive);
}

static int teach(const struct pm_libarchive *library, struct archive *archive, const char *format)
{
	if (pm_text_equal(format, "tar"))
		return library->archive_read_support_format_tar(archive);
	int status = teach_filter(library, archive, format);
	status = status == ARCHIVE_OK ? library->archive_read_support_format_raw(archive) : status;
	return status == ARCHIVE_OK ? library->archive_read_support_format_empty(archive) : status;
}

struct pm_error *pm_unpacker_open(struct pm_unpacker *unpacker)
{
	PM_TRY(pm_libarchive_load(&unpacker->library));
	PM_TRY_ALLOC(unpacker->block = malloc(BLOCK_BYTES));
	PM_TRY_ALLOC(unpacker->archive = unpacker->library.archive_read_new());
	int status = teach(&unpacker->library, unpacker->archive, unpacker->format);
	/* With a warning, a libarchive that lacks the library offers to run a program instead. */
	if (status == ARCHIVE_WARN)
		return pm_error_new(PM_EUNSUPPORTED,
				    "this machine's libarchive was built without %s; unpack the "
				    "input first",
				    unpacker->format);
	if (status != ARCHIVE_OK ||
	    unpacker->library.archive_read_open(unpacker->archive, unpacker, NULL, feed, NULL) !=
		    ARCHIVE_OK)
		return failure(unpacker);
	return NULL;
}

struct pm_error *pm_unpacker_next(struct pm_unpacker *unpacker, struct archive_entry **out)
{
	int status = unpacker->is_cut ?
			     ARCHIVE_EOF :
			     unpacker->library.archive_read_next_header(unpacker->archive, out);
	/* A warning is about a name that the locale cannot spell, or about attributes. */
	if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
		return NULL;
	*out = NULL;
	return status == ARCHIVE_EOF && !unpacker->input_error ? NULL : stop(unpacker);
}

struct pm_error *pm_unpacker_read(struct pm_unpacker *unpacker, void *bytes, size_t size,
				  size_t *out_size)
{
	size_t done = 0;
	while (done < size && !unpacker->is_cut) {
		/* In small steps, since a step that meets a cut yields nothing. */
		size_t wanted = PM_MIN(size - done, STEP_BYTES);
		la_ssize_t got = unpacker->library.archive_read_data(unpacker->archive,
								     (char *)bytes + done, wanted);
		if (got < 0 || unpacker->input_error)
			PM_TRY(stop(unpacker));
		if (got <= 0)
			break;
		done += (size_t)got;
		unpacker->unpacked_bytes += (size_t)got;
	}
	if (unpacker->unpacked_bytes > ANY_EXPANSION_BYTES &&
	    unpacker->unpacked_bytes / MAX_EXPANSION > unpacker->input->position)
		return pm_error_new(
			PM_ELIMIT,
			"its %s data grows over %d times, which no recording's does; if "
			"it is sound, unpack it first",
			unpacker->format, MAX_EXPANSION);
	*out_size = done;
	return NULL;
}

void pm_unpacker_fini(struct pm_unpacker *unpacker)
{
	if (unpacker->archive)
		unpacker->library.archive_read_free(unpacker->archive);
	pm_error_free(unpacker->input_error);
	free(unpacker->block);
}
