/* Parallel and serial phases that are bound by different things: memory, arithmetic and branches.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ROWS 200000
#define ROW_LENGTH 12
#define BODIES 1200
#define PIXELS 400
#define KEYS 200000
#define BUCKETS 16

static int columns[ROWS][ROW_LENGTH];
static double weights[ROWS][ROW_LENGTH], ranks[2][ROWS];
static double positions[BODIES][3], speeds[BODIES][3];
static unsigned keys[KEYS], spare[KEYS];

static unsigned draw(void)
{
	static unsigned long state = 1;
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	return (unsigned)(state >> 33);
}

__attribute__((noinline)) static void set_up(void)
{
	for (int row = 0; row < ROWS; row++) {
		ranks[0][row] = 1;
		for (int i = 0; i < ROW_LENGTH; i++) {
			columns[row][i] = (int)((row + draw() % (i < 9 ? 500 : ROWS)) % ROWS);
			weights[row][i] = draw() % 100 / 600.0;
		}
	}
	for (int body = 0; body < BODIES; body++) {
		for (int axis = 0; axis < 3; axis++)
			positions[body][axis] = draw() % 10000 / 100.0;
	}
}

static void multiply_sparse(const double *from, double *to)
{
#pragma omp parallel for
	for (int row = 0; row < ROWS; row++) {
		double sum = 0;
		for (int i = 0; i < ROW_LENGTH; i++)
			sum += weights[row][i] * from[columns[row][i]];
		to[row] = sum;
	}
}

static void attract(void)
{
#pragma omp parallel for
	for (int body = 0; body < BODIES; body++) {
		for (int other = 0; other < BODIES; other++) {
			double gaps[3], square = 0.01;
			for (int axis = 0; axis < 3; axis++) {
				gaps[axis] = positions[other][axis] - positions[body][axis];
				square += gaps[axis] * gaps[axis];
			}
			for (int axis = 0; axis < 3; axis++)
				speeds[body][axis] += gaps[axis] / (square * sqrt(square));
		}
	}
}

static long count_escapes(void)
{
	long steps = 0;
#pragma omp parallel for reduction(+ : steps) schedule(dynamic)
	for (int row = 0; row < PIXELS; row++) {
		for (int column = 0; column < PIXELS; column++) {
			double x = 0, y = 0;
			for (int i = 0; i < 100 && x * x + y * y < 4; i++, steps++) {
				double next_x = x * x - y * y + 3.0 * column / PIXELS - 2;
				y = 2 * x * y + 3.0 * row / PIXELS - 1.5;
				x = next_x;
			}
		}
	}
	return steps;
}

static void merge_sort(int start, int end)
{
	if (end - start < 2)
		return;
	int middle = (start + end) / 2;
	merge_sort(start, middle);
	merge_sort(middle, end);
	for (int i = start, left = start, right = middle; i < end; i++) {
		if (right == end || (left < middle && keys[left] <= keys[right]))
			spare[i] = keys[left++];
		else
			spare[i] = keys[right++];
	}
	for (int i = start; i < end; i++)
		keys[i] = spare[i];
}

static void sort_buckets(void)
{
	for (int i = 0; i < KEYS; i++)
		keys[i] = draw();
#pragma omp parallel for schedule(dynamic)
	for (int bucket = 0; bucket < BUCKETS; bucket++)
		merge_sort(bucket * (KEYS / BUCKETS), (bucket + 1) * (KEYS / BUCKETS));
}

__attribute__((noinline)) static unsigned checksum(void)
{
	unsigned sum = 0;
	for (int i = 0; i < KEYS; i++) {
		sum ^= keys[i];
		for (int bit = 0; bit < 16; bit++)
			sum = sum >> 1 ^ (sum & 1 ? 0xedb88320 : 0);
	}
	return sum;
}

int main(void)
{
	double result = 0;
	set_up();
	for (int round = 0; round < 10; round++) {
		multiply_sparse(ranks[0], ranks[1]);
		multiply_sparse(ranks[1], ranks[0]);
		attract();
		sort_buckets();
		result += ranks[0][0] + speeds[0][0] + (double)count_escapes() + checksum();
	}
	printf("%g\n", result);
}
