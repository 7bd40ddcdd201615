/*
 * What programs built against the first release rely on. It only has to compile: a public struct
 * may grow at its end, but no member may move or change its type, and no function or constant may
 * change. Add what each release adds.
 */
#include <perfmill/perfmill.h>

#define SAME_TYPE(expression, type) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(expression), type), #expression)
#define MEMBER(owner, member, offset, type)                                  \
	_Static_assert(offsetof(struct owner, member) == (offset), #member); \
	SAME_TYPE(((struct owner *)0)->member, type)

typedef struct pm_error *error;
typedef const struct pm_options *options;

SAME_TYPE(pm_version, const char *(void));
SAME_TYPE(pm_error_code, enum pm_error_code(const struct pm_error *));
SAME_TYPE(pm_error_message, const char *(const struct pm_error *));
SAME_TYPE(pm_error_free, void(error));
SAME_TYPE(pm_convert, error(const char *const *, size_t, const char *, options));
SAME_TYPE(pm_records_open, error(const char *, options, struct pm_records **));
SAME_TYPE(pm_records_next, error(struct pm_records *, const struct pm_raw_record **));
SAME_TYPE(pm_records_peek, error(struct pm_records *, uint64_t, const struct pm_raw_record **));
SAME_TYPE(pm_records_close, void(struct pm_records *));
SAME_TYPE(pm_samples_open, error(const char *, options, struct pm_samples **));
SAME_TYPE(pm_samples_next, error(struct pm_samples *, const struct pm_resolved_sample **));
SAME_TYPE(pm_samples_close, void(struct pm_samples *));

_Static_assert(PM_OK == 0 && PM_ENOMEM == 1 && PM_ESYSTEM == 2 && PM_ECORRUPT == 3 &&
		       PM_EUNSUPPORTED == 4 && PM_ELIMIT == 5 && PM_EEMPTY == 6 && PM_EUSAGE == 7 &&
		       PM_EREFUSED == 8,
	       "error codes");
_Static_assert(PM_MESSAGE_DAMAGE == 0 && PM_MESSAGE_WARNING == 1 && PM_MESSAGE_SUMMARY == 2 &&
		       PM_MESSAGE_DETAIL == 3,
	       "message kinds");

MEMBER(pm_options, size, 0, uint64_t);
MEMBER(pm_options, settings, 8, const char *const *);
MEMBER(pm_options, message, 16, void (*)(void *, enum pm_message_kind, const char *));
MEMBER(pm_options, message_context, 24, void *);

MEMBER(pm_raw_record, bytes, 0, const uint8_t *);
MEMBER(pm_raw_record, size, 8, uint64_t);
MEMBER(pm_raw_record, type_name, 16, const char *);
MEMBER(pm_raw_record, event, 24, const char *);
MEMBER(pm_raw_record, time_ns, 32, uint64_t);
MEMBER(pm_raw_record, file_offset, 40, uint64_t);
MEMBER(pm_raw_record, file_index, 48, uint32_t);
MEMBER(pm_raw_record, type, 52, uint32_t);
MEMBER(pm_raw_record, pid, 56, int32_t);
MEMBER(pm_raw_record, tid, 60, int32_t);
MEMBER(pm_raw_record, cpu, 64, int32_t);
MEMBER(pm_raw_record, misc, 68, uint16_t);
MEMBER(pm_raw_record, is_big_endian, 70, uint8_t);
MEMBER(pm_raw_record, is_compressed, 71, uint8_t);

MEMBER(pm_resolved_frame, address, 0, uint64_t);
MEMBER(pm_resolved_frame, module_offset, 8, uint64_t);
MEMBER(pm_resolved_frame, module, 16, const char *);
MEMBER(pm_resolved_frame, function, 24, const char *);
MEMBER(pm_resolved_frame, file, 32, const char *);
MEMBER(pm_resolved_frame, line, 40, uint32_t);
MEMBER(pm_resolved_frame, is_inlined, 44, uint16_t);
MEMBER(pm_resolved_frame, is_kernel, 46, uint16_t);

MEMBER(pm_resolved_sample, event, 0, const char *);
MEMBER(pm_resolved_sample, comm, 8, const char *);
MEMBER(pm_resolved_sample, time_ns, 16, uint64_t);
MEMBER(pm_resolved_sample, period, 24, uint64_t);
MEMBER(pm_resolved_sample, frames, 32, const struct pm_resolved_frame *const *);
MEMBER(pm_resolved_sample, frame_count, 40, uint64_t);
MEMBER(pm_resolved_sample, pid, 48, int32_t);
MEMBER(pm_resolved_sample, tid, 52, int32_t);
MEMBER(pm_resolved_sample, cpu, 56, int32_t);
MEMBER(pm_resolved_sample, is_truncated, 60, uint32_t);
