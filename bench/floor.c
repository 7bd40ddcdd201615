/*
 * floor RECORDING
 *
 * The least that any converter must do: one thread reads a plain perf.data with one event, and
 * counts hashes of its call chains and the pairs of its branch stacks in one table. It orders,
 * maps, unwinds, names and writes nothing, and trusts its input.
 */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SLOTS (1 << 21)
#define MIX UINT64_C(0x9e3779b97f4a7c15)

static struct {
	uint64_t key;
	uint64_t count;
} table[SLOTS];
static uint64_t distinct;
static uint64_t block[32 * 1024];

static void count(uint64_t key)
{
	size_t slot = key * MIX >> 43;
	while (table[slot].count && table[slot].key != key && distinct < SLOTS - 1)
		slot = (slot + 1) % SLOTS;
	distinct += !table[slot].count++;
	table[slot].key = key;
}

static void count_sample(const uint64_t *words, uint64_t fields)
{
	const uint64_t fixed = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
			       PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD;
	uint64_t hash = words[(fields & PERF_SAMPLE_IDENTIFIER) != 0];
	words += __builtin_popcountll(fields & fixed);
	for (uint64_t left = fields & PERF_SAMPLE_CALLCHAIN ? *words++ : 0; left; left--)
		hash = (hash ^ *words++) * MIX;
	count(hash);
	uint64_t branches = fields & PERF_SAMPLE_BRANCH_STACK ? *words++ : 0;
	for (uint64_t i = 0; i < branches; i++, words += 3) {
		count(words[0] * MIX + words[1]);
		if (i + 1 < branches)
			count(words[4] * MIX - words[0]);
	}
}

int main(int argc, char **argv)
{
	uint64_t header[7];
	struct perf_event_attr attr;
	int fd = argc == 2 ? open(argv[1], O_RDONLY) : -1;
	if (read(fd, header, sizeof(header)) < 0 || pread(fd, &attr, sizeof(attr), header[3]) < 0)
		return 1;
	uint64_t samples = 0;
	for (uint64_t offset = header[5], end = offset + header[6]; offset < end;) {
		ssize_t size =
			pread(fd, block,
			      end - offset < sizeof(block) ? end - offset : sizeof(block), offset);
		ssize_t at = 0;
		for (struct perf_event_header record; at + 8 <= size; at += record.size) {
			memcpy(&record, &block[at / 8], sizeof(record));
			if (at + record.size > size)
				break;
			samples += record.type == PERF_RECORD_SAMPLE;
			if (record.type == PERF_RECORD_SAMPLE)
				count_sample(&block[at / 8 + 1], attr.sample_type);
		}
		if (!at)
			return 1;
		offset += at;
	}
	printf("%llu samples, %llu distinct\n", (unsigned long long)samples,
	       (unsigned long long)distinct);
	return 0;
}
