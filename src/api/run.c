/* The public functions that run a whole command. */
#include "api/client.h"
#include "api/delegate.h"

const char *pm_version(void)
{
	return PM_VERSION;
}

struct pm_error *pm_run(const char *command_name, const char *const *operands,
			const struct pm_options *options, int *out_status)
{
	const struct pm_command *command = command_name ? pm_command_find(command_name) : NULL;
	if (!command)
		return pm_error_new(PM_EUSAGE,
				    "there is no command '%s'; `perfmill --help` lists them",
				    command_name ? command_name : "");
	PM_SCOPED(pm_client) client = { 0 };
	PM_TRY(pm_client_init(&client, options, command));
	for (; operands && *operands; operands++)
		PM_TRY(pm_command_add_operand(command, &client.settings, *operands));
	if (command->needs_own_process)
		PM_TRY(pm_client_delegate(&client, command, options ? options->settings : NULL));
	else
		PM_TRY(pm_command_run(command, &client.settings, &client.frontend));
	if (out_status)
		*out_status = client.exit_status;
	return NULL;
}

struct pm_error *pm_convert(const char *const *inputs, size_t input_count, const char *output,
			    const struct pm_options *options)
{
	PM_SCOPED(pm_client) client = { .settings.output = output };
	PM_TRY(pm_client_init(&client, options, NULL));
	for (size_t i = 0; i < input_count; i++)
		PM_TRY(pm_settings_add_input(&client.settings, inputs[i], 1));
	if (!output || (!input_count && !client.settings.weighted_inputs.count))
		return pm_error_new(PM_EUSAGE, "pm_convert needs an input and an output");
	return pm_command_run(&pm_command_convert, &client.settings, &client.frontend);
}
