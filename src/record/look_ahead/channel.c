#include "record/look_ahead/channel.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void pm_channel_pass(struct pm_channel *channel, enum pm_turn turn)
{
	__atomic_store_n(&channel->turn, turn, __ATOMIC_RELEASE);
	syscall(SYS_futex, &channel->turn, FUTEX_WAKE, 1, NULL, NULL, 0);
}

uint32_t pm_channel_wait(struct pm_channel *channel, enum pm_turn turn, uint64_t timeout_ns)
{
	const struct timespec timeout = { (time_t)(timeout_ns / PM_NS_PER_SECOND),
					  (long)(timeout_ns % PM_NS_PER_SECOND) };
	if (__atomic_load_n(&channel->turn, __ATOMIC_ACQUIRE) == turn)
		syscall(SYS_futex, &channel->turn, FUTEX_WAIT, turn, timeout_ns ? &timeout : NULL,
			NULL, 0);
	return __atomic_load_n(&channel->turn, __ATOMIC_ACQUIRE);
}

void pm_channel_ask(struct pm_channel *channel, enum pm_turn turn)
{
	pm_channel_pass(channel, turn);
	while (pm_channel_wait(channel, turn, 0) == turn)
		;
}
