// Declared apart from their definitions, so that a function has two source files.
void record(int value);

struct Shape {
	virtual int area(int size) const = 0;
};

struct Counter {
	int value;
	__attribute__((noinline)) explicit Counter(int start);
	__attribute__((noinline)) int next();
};

struct Guard {
	__attribute__((always_inline)) explicit Guard(int value)
	{
		if (value % 9 == 0)
			record(value); // guard-ninth: 20
	}
};
