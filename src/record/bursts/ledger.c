#include "record/bursts/ledger.h"

void pm_ledger_put(struct pm_ledger *ledger, struct pm_burst_fact fact, struct pm_ledger_output out)
{
	if (!fact.amount)
		return;
	uint64_t *total = &ledger->written.of[fact.number];
	*total = pm_saturating_add(*total, fact.amount);
	size_t start = pm_pack_record_begin(out.records, PM_RECORD_AUX, PM_MODE_USER);
	pm_pack_burst_fact(out.records, fact);
	pm_pack_stamped_end(ledger->thread, start, out.attr, out.records);
}

static void put_waiting(struct pm_ledger *ledger, struct pm_burst_totals *waiting,
			struct pm_ledger_output out)
{
	for (uint32_t number = 0; number < PM_FACT_COUNT; number++)
		pm_ledger_put(ledger, (struct pm_burst_fact){ number, 0, waiting->of[number] },
			      out);
	*waiting = (struct pm_burst_totals){ 0 };
}

void pm_ledger_turn_to(struct pm_ledger *ledger, struct pm_record_stamp thread,
		       struct pm_ledger_output out)
{
	if (thread.pid != ledger->thread.pid || thread.tid != ledger->thread.tid)
		put_waiting(ledger, &ledger->of_thread, out);
	ledger->thread = thread;
}

void pm_ledger_flush(struct pm_ledger *ledger, uint64_t now_ns, struct pm_ledger_output out)
{
	pm_ledger_turn_to(ledger, (struct pm_record_stamp){ -1, -1, 0, now_ns }, out);
	put_waiting(ledger, &ledger->of_all, out);
}
