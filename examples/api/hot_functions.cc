// Prints the functions with the most samples, and writes a pprof file.
//   hot_functions RECORDING OUT.pb.gz [SETTING...]
#include <perfmill/perfmill.h>

#include <iostream>
#include <map>
#include <memory>
#include <string>

static void check(pm_error *error)
{
	if (!error)
		return;
	std::cerr << pm_error_message(error) << '\n';
	pm_error_free(error);
	std::exit(1);
}

int main(int argc, char **argv)
{
	if (argc < 3) {
		std::cerr << "usage: hot_functions RECORDING OUT.pb.gz [SETTING...]\n";
		return 2;
	}
	pm_options options = {};
	options.size = sizeof(options);
	options.settings = argv + 3;
	check(pm_convert(argv + 1, 1, argv[2], &options));

	options.message = [](void *, pm_message_kind kind, const char *text) {
		if (kind <= PM_MESSAGE_WARNING)
			std::cerr << "warning: " << text << '\n';
	};
	pm_samples *opened;
	check(pm_samples_open(argv[1], &options, &opened));
	std::unique_ptr<pm_samples, void (*)(pm_samples *)> samples(opened, pm_samples_close);

	std::map<std::string, unsigned long> counts;
	const pm_resolved_sample *sample;
	while (check(pm_samples_next(samples.get(), &sample)), sample) {
		const char *name = sample->frames[0]->function;
		counts[name ? name : "[unknown]"]++;
	}
	std::multimap<unsigned long, std::string, std::greater<>> hottest;
	for (const auto &entry : counts)
		hottest.emplace(entry.second, entry.first);
	for (const auto &entry : hottest)
		std::cout << entry.first << ' ' << entry.second << '\n';
}
