// Ordinary C++ for record_stacks.py: containers, strings, and regular expressions, whose matcher
// recurses for each character and so makes stacks of hundreds of frames.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

static std::vector<std::string> make_lines(std::mt19937 &random)
{
	std::vector<std::string> lines;
	for (int i = 0; i < 2000; i++) {
		std::ostringstream line;
		for (unsigned words = 1 + random() % 12; words; words--)
			line << "key" << random() % 5000 << '=' << random() % 1000 / 8.0 << ' ';
		lines.push_back(line.str());
	}
	return lines;
}

static double add_up(const std::vector<std::string> &lines)
{
	static const std::regex pairs("(\\w+=[0-9.]+ )*");
	std::map<std::string, double> sums;
	for (const std::string &line : lines) {
		if (!std::regex_match(line, pairs))
			std::abort();
		std::istringstream words(line);
		for (std::string key, value;
		     std::getline(words, key, '=') && std::getline(words, value, ' ');)
			sums[key] += std::stod(value);
	}
	return sums.begin()->second;
}

int main(int, char **argv)
{
	std::mt19937 random(1);
	double total = 0;
	for (int round = std::atoi(argv[1]); round; round--) {
		std::vector<std::string> lines = make_lines(random);
		std::sort(lines.begin(), lines.end());
		total += add_up(lines);
	}
	std::printf("%f\n", total);
}
