#include "job/input_kind.h"

enum pm_certainty pm_input_judge(const struct pm_input *input,
				 const struct pm_input_kind **out_kind)
{
	enum pm_certainty best = PM_NOT_THIS_KIND;
	for (const struct pm_input_kind *const *kind = pm_input_table;
	     *kind && best != PM_IS_THIS_KIND; kind++) {
		enum pm_certainty certainty = (*kind)->recognize(input);
		if (certainty > best) {
			best = certainty;
			*out_kind = *kind;
		}
	}
	return best;
}
