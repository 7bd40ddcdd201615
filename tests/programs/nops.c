/* A function without a frame, in which each of the first bytes is an instruction. */
__attribute__((noinline)) void leaf(void)
{
	__asm__ volatile("nop; nop; nop; nop");
	/* From here on its caller's frame is found by an expression, as in a PLT: rsp + 8 + 0. */
	__asm__ volatile(".cfi_escape 0x0f, 4, 0x77, 8, 0x30, 0x22; nop; nop; nop; nop");
}

int main(void)
{
	leaf();
	return 0;
}
