static inline __attribute__((always_inline)) unsigned long scramble(unsigned long state)
{
	state ^= state >> 7;			  /* shift */
	return state * 6364136223846793005UL + 1; /* multiply */
}
