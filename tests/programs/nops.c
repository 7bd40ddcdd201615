/* A function without a frame, in which each of the first bytes is an instruction. */
__attribute__((noinline)) void leaf(void)
{
	__asm__ volatile("nop; nop; nop; nop; nop; nop; nop; nop");
}

int main(void)
{
	leaf();
	return 0;
}
