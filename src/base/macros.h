/* Small language helpers: scope cleanup, moves, array sizes. */
#ifndef PM_BASE_MACROS_H
#define PM_BASE_MACROS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PM_UNUSED __attribute__((unused))
#define PM_MUST_CHECK __attribute__((warn_unused_result))
/* GCC drops a call that only prefetches, unless it is inlined first. */
#define PM_ALWAYS_INLINE inline __attribute__((always_inline))
#define PM_PRINTF(format_index, first_argument) \
	__attribute__((format(printf, format_index, first_argument)))
#define PM_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PM_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define PM_COUNTOF(array) (sizeof(array) / sizeof((array)[0]))
#define PM_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PM_MAX(a, b) ((a) > (b) ? (a) : (b))
/** -1, 0 or 1, for comparison functions. */
#define PM_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/** Rounds up to a multiple of @alignment, which is a power of two. */
#define PM_ALIGN_UP(value, alignment) (((value) + ((alignment) - 1)) & ~(uint64_t)((alignment) - 1))

#define PM_KIB ((uint64_t)1 << 10)
#define PM_MIB ((uint64_t)1 << 20)
#define PM_GIB ((uint64_t)1 << 30)
#define PM_NS_PER_MS UINT64_C(1000000)
#define PM_NS_PER_SECOND UINT64_C(1000000000)

/** Makes PM_AUTO(@type) available. @release accepts NULL. */
#define PM_DEFINE_AUTO(type, release)                            \
	static inline void type##_cleanup(struct type **pointer) \
	{                                                        \
		release(*pointer);                               \
	}
/** Declares a pointer to struct @type that is released when it goes out of scope. */
#define PM_AUTO(type) __attribute__((cleanup(type##_cleanup), unused)) struct type *
/** Declares a struct @type whose @type_fini() runs when it goes out of scope. */
#define PM_SCOPED(type) __attribute__((cleanup(type##_fini))) struct type
/** Put before a malloc'd pointer, or a PM_VECTOR, to free it when it goes out of scope. */
#define PM_AUTO_FREE __attribute__((cleanup(pm_free_indirect)))

/** Yields @pointer's value and leaves NULL in it, so that its cleanup does nothing. */
#define PM_MOVE(pointer)                                \
	__extension__({                                 \
		__typeof__(pointer) moved_ = (pointer); \
		(pointer) = NULL;                       \
		moved_;                                 \
	})

static inline void pm_free_indirect(void *address)
{
	void *pointer;
	memcpy(&pointer, address, sizeof(pointer));
	free(pointer);
}

/** Starts to load the cache line of @address, which need not be valid. */
static PM_ALWAYS_INLINE void pm_prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile(""); /* or GCC drops the call of a function that only prefetches */
}

/** Starts to load every cache line of a range. */
static PM_ALWAYS_INLINE void pm_prefetch_bytes(const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += 64)
		pm_prefetch((const char *)bytes + at);
	pm_prefetch((const char *)bytes + size);
}

/** The earlier of two times, where 0 is unknown. */
static inline uint64_t pm_earliest_ns(uint64_t a, uint64_t b)
{
	return a && (!b || a < b) ? a : b;
}

/** Counts stop at the largest value: a wrapped sum would turn the hottest code cold. */
static inline uint64_t pm_saturating_add(uint64_t a, uint64_t b)
{
	uint64_t sum;
	return __builtin_add_overflow(a, b, &sum) ? UINT64_MAX : sum;
}

static inline uint64_t pm_saturating_multiply(uint64_t a, uint64_t b)
{
	uint64_t product;
	return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

#endif
