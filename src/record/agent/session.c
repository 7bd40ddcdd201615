#include "record/agent/session.h"

#include "record/agent/system.h"

#include <errno.h>
#include <fcntl.h>

struct pm_session pm_session;

void pm_session_begin(void)
{
	pm_session.started_ns = pm_now_ns((clockid_t)pm_session.config.clock_id);
	pm_session.number = ++pm_session.latest_number;
}

void pm_session_end(void)
{
	pm_session.number = 0;
}

/** Once the recorder has gone, anyone can take its socket's name, and must not get our memory. */
static bool is_recorder(int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);
	PM_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	/* A user namespace shows the recorder's user under another number. */
	return peer.uid == pm_session.config.recorder_uid || peer.uid == 0 ||
	       peer.uid == (uid_t)PM_SYSCALL(geteuid);
}

static long send_greeting(int fd, enum pm_agent_problem problem, int ring_fd)
{
	struct pm_agent_greeting greeting = { pm_session.config.token, pm_session.started_ns,
					      pm_session.pid, problem };
	struct iovec data = { &greeting, sizeof(greeting) };
	union {
		struct cmsghdr header;
		uint8_t bytes[CMSG_SPACE(sizeof(int))];
	} rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	memcpy(CMSG_DATA(&rights.header), &ring_fd, sizeof(ring_fd));
	const struct msghdr message = { .msg_iov = &data,
					.msg_iovlen = 1,
					.msg_control = ring_fd < 0 ? NULL : &rights,
					.msg_controllen = ring_fd < 0 ? 0 : sizeof(rights) };
	return PM_SYSCALL(sendmsg, fd, &message, MSG_NOSIGNAL);
}

bool pm_session_greet(enum pm_agent_problem problem, int ring_fd)
{
	int fd = (int)PM_SYSCALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return false;
	struct sockaddr_un address;
	socklen_t size = pm_agent_address(pm_session.config.socket_name, &address);
	long result = PM_SYSCALL(connect, fd, &address, size);
	if (result == 0)
		result = is_recorder(fd) ? send_greeting(fd, problem, ring_fd) : -ECONNREFUSED;
	PM_SYSCALL(close, fd);
	if (result == -ECONNREFUSED)
		pm_session_end();
	return result > 0;
}

void pm_session_fail(enum pm_agent_problem problem)
{
	if (atomic_exchange(&pm_session.number, 0))
		pm_session_greet(problem, -1);
}

/** The number after @name in @text, or UINT64_MAX. */
static uint64_t find_field(const char *text, size_t size, const char *name, size_t name_size)
{
	for (size_t at = 0; at + name_size < size; at++) {
		if (text[at] != *name || memcmp(text + at, name, name_size) != 0)
			continue;
		uint64_t number = 0;
		for (at += name_size; at < size && text[at] >= '0' && text[at] <= '9'; at++)
			number = 10 * number + (uint64_t)(text[at] - '0');
		return number;
	}
	return UINT64_MAX;
}

/** By calls that the dynamic loader has just made too, since any other might be fatal. */
uint64_t pm_count_seccomp_filters(void)
{
	static const char mode[] = "\nSeccomp:\t";
	static const char filters[] = "\nSeccomp_filters:\t";
	char text[8 * PM_KIB];
	int fd =
		(int)PM_SYSCALL(openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return UINT64_MAX;
	long size = PM_SYSCALL(read, fd, text, sizeof(text));
	PM_SYSCALL(close, fd);
	if (size <= 0)
		return UINT64_MAX;
	uint64_t kind = find_field(text, (size_t)size, mode, sizeof(mode) - 1);
	if (kind == 0 || kind == UINT64_MAX)
		return 0;
	return find_field(text, (size_t)size, filters, sizeof(filters) - 1);
}
