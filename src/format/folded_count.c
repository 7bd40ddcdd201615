#include "format/folded_count.h"

#include "base/text.h"
#include "profile/fractions.h"

#define DIGITS "0123456789"
#define MAX_EXPONENT 400
#define MAX_DECIMALS (3 * (PM_FRACTION_SCALES - 1))

/** digits times ten to the exponent. Unlike strtod(), this is exact and knows no locale. */
struct decimal {
	uint64_t digits;
	int exponent;
};

static bool scan_decimal(const char *text, struct decimal *out)
{
	*out = (struct decimal){ 0 };
	if (!pm_text_scan_u64(&text, 10, &out->digits) &&
	    !(*text == '.' && strspn(text + 1, DIGITS)))
		return false;
	for (text += *text == '.'; *text >= '0' && *text <= '9'; text++) {
		if (out->digits < INT64_MAX / 10 && out->exponent > -MAX_EXPONENT) {
			out->digits = 10 * out->digits + (uint64_t)(*text - '0');
			out->exponent--;
		}
	}
	if (*text != 'e' && *text != 'E')
		return !*text;
	bool is_negative = *++text == '-';
	text += is_negative || *text == '+';
	uint64_t exponent;
	if (!pm_text_scan_u64(&text, 10, &exponent) || exponent > MAX_EXPONENT)
		return false;
	out->exponent += is_negative ? -(int)exponent : (int)exponent;
	return !*text;
}

static void round_to(struct decimal *number, int exponent)
{
	for (; number->exponent < exponent; number->exponent++)
		number->digits = number->digits / 10 +
				 (number->exponent + 1 == exponent && number->digits % 10 >= 5);
}

/** False if it is too large for any scale. */
static bool to_count(struct decimal number, struct pm_folded_count *out)
{
	bool is_zero = !number.digits;
	round_to(&number, -MAX_DECIMALS);
	for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++)
		number.digits /= 10;
	out->scale = number.exponent < 0 ? (unsigned)(2 - number.exponent) / 3 : 0;
	out->is_too_small = !is_zero && !number.digits;
	for (;; out->scale--) {
		round_to(&number, -3 * (int)out->scale);
		out->value = number.digits;
		for (int power = -3 * (int)out->scale; power < number.exponent; power++)
			out->value = pm_saturating_multiply(out->value, 10);
		if (!out->scale)
			return out->value < UINT64_MAX || !number.exponent;
		/* Leaves room to add up many. */
		if (out->value < UINT64_C(1) << 48)
			return true;
	}
}

bool pm_folded_take_count(char *line, struct pm_folded_count *out)
{
	char *start = line + strlen(line);
	while (start > line && start[-1] != ' ' && start[-1] != '\t')
		start--;
	struct decimal number;
	if (start == line || !scan_decimal(start, &number) || !to_count(number, out))
		return false;
	while (start > line && (start[-1] == ' ' || start[-1] == '\t'))
		start--;
	*start = '\0';
	return true;
}
