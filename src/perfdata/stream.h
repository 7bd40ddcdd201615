/* Cuts the bytes of one data file into records, in file order, opening compressed ones. */
#ifndef PM_PERFDATA_STREAM_H
#define PM_PERFDATA_STREAM_H

#include "base/input.h"
#include "base/notes.h"
#include "perfdata/block.h"
#include "perfdata/record.h"

/** Bytes that have arrived, of which those from `start` to `end` are not yet cut. */
struct pm_window {
	struct pm_block *block;
	size_t start;
	size_t end;
	uint64_t offset; /* of `start`, in the file or in the decompressed stream */
};

/** Set the first group of fields and zero the rest. The input stays the caller's. */
struct pm_stream {
	struct pm_input *input; /* standing at the first record */
	uint64_t end_offset;	/* UINT64_MAX to read to the input's end */
	uint32_t file;
	bool swap;
	bool keep_aux_data;
	struct pm_block_pool *pool;
	struct pm_notes *notes;

	struct pm_window plain;
	bool has_ended;

	/* All compressed records of a file are one zstd stream, which inner records straddle. */
	struct ZSTD_DCtx_s *decoder;
	struct pm_window inner;
	struct pm_cursor packed; /* what is left of the last compressed record */
	uint64_t packed_file_off;
	uint64_t packed_bytes; /* of all compressed records so far */
	bool is_draining;
	bool decoder_failed;
};

/** Sets all of @record but its event and time. *out_block, which holds it, is NULL at the end. */
struct pm_error *pm_stream_next(struct pm_stream *stream, struct pm_record *record,
				struct pm_block **out_block);
/** Of the next record that is not inside a compressed one. */
uint64_t pm_stream_offset(const struct pm_stream *stream);
/** Goes on with the record at @file_off of a seekable input. */
void pm_stream_seek(struct pm_stream *stream, uint64_t file_off);
void pm_stream_fini(struct pm_stream *stream);

/** Reads the 8-byte header at @bytes into @record. */
static inline void pm_record_frame(struct pm_record *record, const uint8_t *bytes, bool swap)
{
	record->bytes = bytes;
	record->type = pm_load_u32(bytes, swap);
	record->misc = pm_load_u16(bytes + 4, swap);
	record->size = pm_load_u16(bytes + 6, swap);
	record->payload_size = 0;
	record->swap = swap;
	record->branch_kind = 0;
}

#endif
