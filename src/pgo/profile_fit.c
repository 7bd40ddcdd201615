#include "pgo/profile_fit.h"

/** Why counts do not fit, and which function is at fault. */
struct blame {
	enum pm_misfit_cause cause;
	uint32_t function;
};

struct weighing {
	const struct pm_profile_fit *fit;
	bool is_carried; /* new names and offsets are no misfit then */
	PM_VECTOR(struct blame) instances;
};

static void weighing_fini(struct weighing *weighing)
{
	PM_VECTOR_FINI(&weighing->instances);
}

static bool has_other_checksum(const struct pm_profile_fit *fit, uint32_t function,
			       uint64_t checksum)
{
	uint32_t counterpart = fit->counterparts.list.items[function].function;
	return checksum && counterpart != PM_NO_FUNCTION &&
	       fit->build->functions.items[counterpart].checksum &&
	       !pm_shapes_has_checksum(fit->build, counterpart, checksum);
}

static struct blame blame_line(const struct weighing *weighing, uint32_t instance, uint32_t offset)
{
	if (weighing->instances.items[instance].cause)
		return weighing->instances.items[instance];
	uint32_t function = weighing->fit->profile->instances.items[instance].name;
	uint32_t moved = pm_counterparts_line(&weighing->fit->counterparts, function, offset);
	if (moved == PM_LINE_IS_GONE)
		return (struct blame){ PM_MISFIT_CHANGED, function };
	return (struct blame){ moved == offset || weighing->is_carried ? PM_FITS : PM_MISFIT_MOVED,
			       function };
}

/** A compiler finds an inlined instance only through its caller's name and line. */
static struct blame blame_instance(const struct weighing *weighing,
				   const struct pm_instance *instance)
{
	const struct pm_profile_fit *fit = weighing->fit;
	const struct pm_counterpart *counterpart = &fit->counterparts.list.items[instance->name];
	bool is_inlined = instance->parent != PM_NO_INSTANCE;
	struct blame blame = { PM_FITS };
	if (is_inlined)
		blame = blame_line(weighing, instance->parent, instance->site.offset);
	if (blame.cause)
		return blame;
	bool may_be_absent = counterpart->is_folded_away || fit->build->is_of_profile ||
			     (is_inlined && !instance->checksum);
	blame.function = instance->name;
	if (counterpart->function == PM_NO_FUNCTION && !may_be_absent)
		blame.cause = PM_MISFIT_MISSING;
	else if (has_other_checksum(fit, instance->name, instance->checksum))
		blame.cause = PM_MISFIT_CHANGED;
	else if (counterpart->is_renamed && !weighing->is_carried)
		blame.cause = PM_MISFIT_RENAMED;
	return blame;
}

static struct pm_error *weigh(const struct pm_profile_fit *fit, bool is_carried,
			      struct pm_fit_report *report)
{
	PM_SCOPED(weighing) weighing = { fit, is_carried };
	PM_VECTOR_EACH(instance, &fit->profile->instances)
		PM_TRY(PM_VECTOR_PUSH(&weighing.instances, blame_instance(&weighing, instance)));
	PM_VECTOR_EACH(line, &fit->profile->lines) {
		struct blame blame = blame_line(&weighing, line->instance, line->key.offset);
		PM_TRY(pm_fit_report_add(report,
					 pm_compiler_name_text(fit->profile, blame.function),
					 blame.cause, (double)line->count));
	}
	pm_fit_report_sort(report);
	return NULL;
}

struct pm_error *pm_profile_fit_test(struct pm_profile_fit *fit)
{
	PM_TRY(pm_shapes_of_profile(&fit->shapes, fit->profile, fit->least_share));
	fit->counterparts = (struct pm_counterparts){ &fit->shapes, fit->build, fit->old_build };
	PM_TRY(pm_counterparts_find(&fit->counterparts));
	PM_TRY(weigh(fit, false, &fit->report));
	return fit->report.lost ? weigh(fit, true, &fit->after_carrying) : NULL;
}

struct carrying {
	const struct pm_profile_fit *fit;
	unsigned steps;
};

static void put_new_name(const void *context, const char *name, struct pm_buffer *out)
{
	const struct carrying *carrying = context;
	const struct pm_profile_fit *fit = carrying->fit;
	uint32_t function;
	if (!pm_interner_find(&fit->shapes.names, name, strlen(name), &function) ||
	    ((carrying->steps & PM_CARRY_DROPS_CHANGED) &&
	     has_other_checksum(fit, function, fit->shapes.functions.items[function].checksum)))
		return;
	const struct pm_counterpart *counterpart = &fit->counterparts.list.items[function];
	bool is_renamed = counterpart->is_renamed && (carrying->steps & PM_CARRY_NAMES);
	pm_buffer_text(out, is_renamed ?
				    pm_interner_string(&fit->build->names, counterpart->function) :
				    name);
}

/** LLVM counts code of no line as line 0, whose offset changes as the whole function moves. */
static uint32_t move_line_zero(const struct pm_profile_fit *fit, uint32_t function, uint32_t offset)
{
	const char *name = pm_interner_string(&fit->shapes.names, function);
	uint32_t now = fit->counterparts.list.items[function].function;
	uint32_t old;
	if (!fit->old_build || now == PM_NO_FUNCTION || offset <= PM_MAX_LINE_OFFSET / 2 ||
	    !pm_interner_find(&fit->old_build->names, name, strlen(name), &old) ||
	    ((offset + fit->old_build->functions.items[old].declaration_line) & PM_MAX_LINE_OFFSET))
		return offset;
	uint32_t line = fit->build->functions.items[now].declaration_line;
	return line ? -line & PM_MAX_LINE_OFFSET : offset;
}

static bool move_line(const void *context, uint32_t function, struct pm_line_key *key)
{
	const struct carrying *carrying = context;
	key->offset = pm_counterparts_line(&carrying->fit->counterparts, function, key->offset);
	if (key->offset == PM_LINE_IS_GONE)
		return false;
	key->offset = move_line_zero(carrying->fit, function, key->offset);
	return true;
}

struct pm_error *pm_profile_fit_carry(struct pm_profile_fit *fit, unsigned steps)
{
	const struct carrying carrying = { fit, steps };
	const struct pm_compiler_edit edit = { .rename = put_new_name,
					       .move = steps & PM_CARRY_LINES ? move_line : NULL,
					       .context = &carrying };
	return pm_compiler_profile_edit(fit->profile, &edit);
}

void pm_profile_fit_fini(struct pm_profile_fit *fit)
{
	pm_shapes_fini(&fit->shapes);
	pm_counterparts_fini(&fit->counterparts);
	pm_fit_report_fini(&fit->report);
	pm_fit_report_fini(&fit->after_carrying);
}
