/* The program in the example recording. It needs no C library, so that its binary is tiny. */
#define LIMIT 200000

static unsigned numbers[LIMIT];
static volatile unsigned sink;

static inline int divides(unsigned divisor, unsigned number)
{
	return number % divisor == 0;
}

__attribute__((noinline)) static int is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++) {
		if (divides(divisor, number))
			return 0;
	}
	return 1;
}

__attribute__((noinline)) static unsigned find_primes(void)
{
	unsigned count = 0;
	for (unsigned number = 2; number < LIMIT; number++) {
		if (is_prime(number))
			numbers[count++] = number;
	}
	return count;
}

__attribute__((noinline)) static unsigned collatz_steps(unsigned long number)
{
	unsigned steps = 0;
	for (; number != 1; steps++)
		number = number % 2 ? 3 * number + 1 : number / 2;
	return steps;
}

__attribute__((noinline)) static unsigned longest_chain(const unsigned *first, unsigned count)
{
	if (count == 1)
		return collatz_steps(*first);
	unsigned left = longest_chain(first, count / 2);
	unsigned right = longest_chain(first + count / 2, count - count / 2);
	return left > right ? left : right;
}

__attribute__((noinline)) int main(void)
{
	for (int round = 0; round < 25; round++)
		sink = longest_chain(numbers, find_primes());
	return 0;
}

void _start(void)
{
	__asm__ volatile(".cfi_undefined rip");
	__asm__ volatile("syscall" : : "a"(60), "D"(main()));
}
