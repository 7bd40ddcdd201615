/* Two levels of inlining, in a header that two units share. */
#define INLINE static inline __attribute__((always_inline))

extern volatile unsigned long sink;

INLINE unsigned long inner(unsigned long value)
{
	sink = value;
	return value * 31 + (sink >> 7);
}

INLINE unsigned long middle(unsigned long value)
{
	return value & 1 ? inner(value) : inner(value / 3) + inner(sink);
}

unsigned long across(unsigned long value);
