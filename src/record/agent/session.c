#include "record/agent/session.h"

#include "record/agent/system.h"

#include <errno.h>
#include <sys/mman.h>

struct pm_session pm_session;

/* The child of a fork finds zeros here. Its id may be its parent's, in a namespace of its own. */
static struct {
	_Alignas(PM_PAGE_BYTES) bool is_adopted;
} wiped_page;

void pm_session_adopt_process(void)
{
	if (!pm_session.pid)
		PM_SYSCALL(madvise, &wiped_page, sizeof(wiped_page), MADV_WIPEONFORK);
	pm_session.pid = (int32_t)PM_SYSCALL(getpid);
	wiped_page.is_adopted = true;
}

bool pm_session_was_forked(void)
{
	return !wiped_page.is_adopted;
}

bool pm_session_is_own_process(void)
{
	return wiped_page.is_adopted && pm_session.pid == PM_SYSCALL(getpid);
}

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
static bool is_recorder(const struct pm_agent_config *config, int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	socklen_t size = sizeof(peer);
	PM_SYSCALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
	if (peer.uid == config->recorder_uid || peer.uid == 0)
		return true;
	/* A process that can switch between two users belongs to neither. */
	uid_t real = 0;
	uid_t effective = 0;
	uid_t saved = 0;
	PM_SYSCALL(getresuid, &real, &effective, &saved);
	return peer.uid == real && peer.uid == effective && peer.uid == saved;
}

static long send_greeting(int fd, struct pm_agent_greeting greeting, int ring_fd)
{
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

static long greet(const struct pm_agent_config *config, enum pm_agent_problem problem, int ring_fd)
{
	const struct pm_agent_greeting greeting = { config->token, pm_session.started_ns,
						    pm_session.pid, problem };
	int fd = (int)PM_SYSCALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0)
		return fd;
	struct sockaddr_un address;
	socklen_t size = pm_agent_address(config->socket_name, &address);
	long result = PM_SYSCALL(connect, fd, &address, size);
	if (result == 0)
		result = is_recorder(config, fd) ? send_greeting(fd, greeting, ring_fd) :
						   -ECONNREFUSED;
	PM_SYSCALL(close, fd);
	return result;
}

bool pm_session_greet(enum pm_agent_problem problem, int ring_fd)
{
	long result = pm_session.number ? greet(&pm_session.config, problem, ring_fd) : 0;
	if (result == -ECONNREFUSED)
		pm_session_end();
	return result > 0;
}

void pm_session_fail(enum pm_agent_problem problem)
{
	if (atomic_exchange(&pm_session.number, 0))
		greet(&pm_session.config, problem, -1);
}

void pm_session_refuse(const struct pm_agent_config *config, enum pm_agent_problem problem)
{
	greet(config, problem, -1);
}
