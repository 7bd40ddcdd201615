#include "record/agent/debts.h"

#include "base/hash.h"

#include <stdatomic.h>

#define BUCKETS 32
#define DEBTS_PER_BUCKET 64
/* A debt is one word: a hash of its address, above the bits of its window. */
#define WINDOW_BITS 24
#define WINDOW_MASK ((UINT64_C(1) << WINDOW_BITS) - 1)

static _Atomic uint64_t debts[BUCKETS][DEBTS_PER_BUCKET];

void pm_debts_add(uint64_t resume_vaddr, uint64_t slots)
{
	uint64_t hash = pm_hash_u64(resume_vaddr);
	_Atomic uint64_t *bucket = debts[hash % BUCKETS];
	uint64_t debt = (hash & ~WINDOW_MASK) | PM_MIN(slots, WINDOW_MASK);
	for (size_t i = 0; i < DEBTS_PER_BUCKET; i++) {
		uint64_t none = 0;
		if (!bucket[i] && atomic_compare_exchange_strong(&bucket[i], &none, debt))
			return;
	}
	bucket[pm_hash_u64(debt) % DEBTS_PER_BUCKET] = debt;
}

static _Atomic uint64_t *find(uint64_t resume_vaddr, uint64_t *out_debt)
{
	uint64_t hash = pm_hash_u64(resume_vaddr);
	_Atomic uint64_t *bucket = debts[hash % BUCKETS];
	for (size_t i = 0; i < DEBTS_PER_BUCKET; i++) {
		*out_debt = bucket[i];
		if (*out_debt && !((*out_debt ^ hash) & ~WINDOW_MASK))
			return &bucket[i];
	}
	return NULL;
}

bool pm_debts_has(uint64_t resume_vaddr)
{
	uint64_t debt;
	return find(resume_vaddr, &debt) != NULL;
}

uint64_t pm_debts_take(uint64_t resume_vaddr)
{
	uint64_t debt;
	_Atomic uint64_t *place = find(resume_vaddr, &debt);
	return place && atomic_compare_exchange_strong(place, &debt, 0) ? debt & WINDOW_MASK : 0;
}

void pm_debts_clear(void)
{
	/* Reading first leaves untouched pages untouched. */
	for (size_t i = 0; i < (size_t)BUCKETS * DEBTS_PER_BUCKET; i++) {
		_Atomic uint64_t *debt = &debts[i / DEBTS_PER_BUCKET][i % DEBTS_PER_BUCKET];
		if (*debt)
			*debt = 0;
	}
}
