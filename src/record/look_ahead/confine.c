#include "record/look_ahead/confine.h"

#ifdef __x86_64__
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ALLOW_IF(value)                                   \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL_UNLESS(value) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 1, 0), KILL

static void close_every_file(void)
{
	if (syscall(SYS_close_range, 0, ~0U, 0) == 0)
		return;
	for (long fd = sysconf(_SC_OPEN_MAX); fd-- > 0;)
		close((int)fd);
}

static bool drop_privileges(void)
{
	/* These fail for an ordinary user, and in a namespace that maps no other. */
	syscall(SYS_setgroups, 0, NULL);
	syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}

static bool filter_system_calls(void)
{
	struct sock_filter rules[] = {
		LOAD(arch),
		KILL_UNLESS(AUDIT_ARCH_X86_64),
		LOAD(nr),
		ALLOW_IF(SYS_rt_sigreturn),
		ALLOW_IF(SYS_exit_group),
		KILL_UNLESS(SYS_futex),
		LOAD(args[1]),
		ALLOW_IF(FUTEX_WAIT),
		ALLOW_IF(FUTEX_WAKE),
		KILL,
	};
	const struct sock_fprog program = { PM_COUNTOF(rules), rules };
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0) == 0;
}

bool pm_confine(pid_t parent)
{
	close_every_file();
	/* It holds the target's memory, which belongs in no core dump and no other debugger. */
	return drop_privileges() && prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0 &&
	       prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == parent &&
	       filter_system_calls();
}
#endif
