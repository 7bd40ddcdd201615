// Endless deterministic C++: virtual calls, containers, streams and exceptions.
#include <csignal>
#include <map>
#include <memory>
#include <random>
#include <sstream>
#include <stdexcept>

struct Shape {
	virtual ~Shape() = default;
	virtual double area() const = 0;
};

struct Square : Shape {
	explicit Square(double side) : side(side)
	{
	}
	double area() const override
	{
		return side * side;
	}
	double side;
};

struct Broken : Shape {
	double area() const override
	{
		throw std::runtime_error("no area");
	}
};

int main()
{
	std::mt19937 random(7);
	std::map<std::string, double> areas;
	for (long round = 0;; round++) {
		if (round == 1000)
			std::raise(SIGTRAP);
		std::shared_ptr<Shape> shape = std::make_shared<Square>(random() % 9);
		if (random() % 8 == 0)
			shape = std::make_shared<Broken>();
		std::ostringstream name;
		name << "shape " << random() % 50;
		try {
			areas[name.str()] += shape->area();
		} catch (const std::exception &) {
			areas.erase(name.str());
		}
	}
}
