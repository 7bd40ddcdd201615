/* The functions of <string.h> that the agent calls, hidden, so that it runs none of the program's.
 */
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *first, const void *second, size_t size);
void *memchr(const void *bytes, int byte, size_t size);

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	return memmove(to, from, size);
}

void *memmove(void *to, const void *from, size_t size)
{
	void *next = to;
	if ((uintptr_t)to - (uintptr_t)from >= size) {
		__asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
		return to;
	}
	while (size--)
		((uint8_t *)to)[size] = ((const uint8_t *)from)[size];
	return to;
}

void *memset(void *to, int byte, size_t size)
{
	void *next = to;
	__asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
	return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
	for (const uint8_t *a = first, *b = second; size--; a++, b++) {
		if (*a != *b)
			return *a - *b;
	}
	return 0;
}

void *memchr(const void *bytes, int byte, size_t size)
{
	for (const uint8_t *next = bytes; size--; next++) {
		if (*next == (uint8_t)byte)
			return (void *)next;
	}
	return NULL;
}
