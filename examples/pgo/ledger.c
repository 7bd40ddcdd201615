/*
 * ledger ROWS SEED: prints a table of numbers into a buffer, reads it back and checks the sum.
 *
 * Like most real code, its helpers are more general than their usual callers need. Only a profile
 * tells the compiler which calls are worth specializing and which paths are hardly ever taken.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum style {
	PLAIN = 0,
	UPPER_CASE = 1,
	GROUPED = 2,
	ZERO_PADDED = 4,
	LEFT_ALIGNED = 8,
	SIGNED = 16
};

char *put_number(char *out, uint64_t value, unsigned base, int width, enum style style)
{
	char digits[96];
	int count = 0;
	int is_negative = (style & SIGNED) && (int64_t)value < 0;
	if (is_negative)
		value = -value;
	do {
		if ((style & GROUPED) && count % 4 == 3)
			digits[count++] = ',';
		unsigned digit = value % base;
		digits[count++] =
			digit < 10 ? '0' + digit : (style & UPPER_CASE ? 'A' : 'a') + digit - 10;
		value /= base;
	} while (value);
	while ((style & ZERO_PADDED) && count + is_negative < width)
		digits[count++] = '0';
	if (is_negative)
		digits[count++] = '-';
	for (int column = count; !(style & LEFT_ALIGNED) && column < width; column++)
		*out++ = ' ';
	for (int i = count; i > 0; i--)
		*out++ = digits[i - 1];
	for (int column = count; (style & LEFT_ALIGNED) && column < width; column++)
		*out++ = ' ';
	*out++ = '\t';
	return out;
}

const char *get_number(const char *text, unsigned base, enum style style, uint64_t *out)
{
	while (*text == ' ')
		text++;
	int is_negative = (style & SIGNED) && *text == '-';
	uint64_t value = 0;
	for (text += is_negative; *text != '\t'; text++) {
		if (((style & GROUPED) && *text == ',') || ((style & LEFT_ALIGNED) && *text == ' '))
			continue;
		unsigned digit = *text - '0';
		if (base > 10 && digit > 9)
			digit = (*text | 0x20) - 'a' + 10;
		if (digit >= base) {
			fprintf(stderr, "'%c' is no digit of base %u\n", *text, base);
			exit(1);
		}
		if (value > (UINT64_MAX - digit) / base) {
			fprintf(stderr, "the number is too large at '%.20s'\n", text);
			exit(1);
		}
		value = value * base + digit;
	}
	*out = is_negative ? -value : value;
	return text + 1;
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: ledger ROWS SEED\n", stderr);
		return 2;
	}
	uint64_t rows = strtoull(argv[1], NULL, 10);
	uint64_t state = strtoull(argv[2], NULL, 10);
	uint64_t sum = 0;
	char line[256];
	for (uint64_t row = 0; row < rows; row++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		char *end = put_number(line, row, 10, 0, PLAIN);
		end = put_number(end, state >> 32 | 1U << 31, 16, 0, UPPER_CASE);
		put_number(end, 1000000000 + (state >> 34), 10, 0, PLAIN);
		uint64_t number, account, cents;
		const char *rest = get_number(line, 10, PLAIN, &number);
		get_number(get_number(rest, 16, PLAIN, &account), 10, PLAIN, &cents);
		sum += number ^ account ^ cents;
	}
	*put_number(line, sum, 10, 28, GROUPED | SIGNED) = '\0';
	puts(line);
	return 0;
}
