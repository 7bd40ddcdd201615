// Parses, queries, edits and prints a catalog with pugixml. Usage: catalog FILE ROUNDS
#include <pugixml.hpp>

#include <cstdio>
#include <cstdlib>
#include <sstream>

static const char *const queries[] = {
	"count(//item[@price > 500 and tag])",
	"sum(/catalog/item[contains(title, 'ab')]/@price)",
	"count(//item[starts-with(@name, 'c')]/item[last()]/tag)",
	"count(//tag[string-length(.) > 4] | //item[not(item)]/title)",
};

static void raise_prices(pugi::xml_node parent)
{
	for (pugi::xml_node item : parent.children("item")) {
		pugi::xml_attribute price = item.attribute("price");
		item.append_attribute("old").set_value(price.value());
		price.set_value(price.as_int() + 1);
		item.remove_child("tag");
		raise_prices(item);
	}
}

int main(int argc, char **argv)
{
	for (long rounds = argc == 3 ? strtol(argv[2], nullptr, 10) : 0; rounds > 0; rounds--) {
		pugi::xml_document document;
		if (!document.load_file(argv[1]))
			return 1;
		for (const char *query : queries)
			printf("%g ", pugi::xpath_query(query).evaluate_number(document));
		raise_prices(document.document_element());
		std::ostringstream text;
		document.save(text);
		printf("%zu\n", text.str().size());
	}
	return 0;
}
