#include "record/agent_link/greetings.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Past these, the oldest is dropped. An agent speaks right after it connects. */
#define MAX_SILENT_CONNECTIONS 64

struct pm_error *pm_greetings_listen(struct pm_greetings *greetings,
				     const struct pm_agent_config *config)
{
	struct sockaddr_un address;
	socklen_t size = pm_agent_address(config->socket_name, &address);
	greetings->config = config;
	greetings->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (greetings->fd < 0 || bind(greetings->fd, (struct sockaddr *)&address, size) != 0 ||
	    listen(greetings->fd, SOMAXCONN) != 0)
		return pm_error_system(errno, "cannot listen for it");
	return NULL;
}

/** Only one that cannot shrink, which would be a SIGBUS for us. */
static void map_ring(const struct pm_agent_config *config, int fd, struct pm_greeting *out)
{
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0)
		return;
	uint64_t bytes = (uint64_t)status.st_size - sizeof(*out->ring);
	if (bytes < PM_AGENT_MAX_MESSAGE_BYTES || bytes > config->ring_bytes ||
	    (bytes & (bytes - 1)))
		return;
	void *ring = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	out->ring = ring == MAP_FAILED ? NULL : ring;
	out->ring_bytes = bytes;
}

/** False if the peer has said nothing yet. Otherwise it sets out->pid for a greeting that is right.
 */
static bool receive(const struct pm_agent_config *config, int fd, struct pm_greeting *out)
{
	struct iovec data = { &out->said, sizeof(out->said) };
	union {
		struct cmsghdr header;
		uint8_t bytes[CMSG_SPACE(sizeof(int))];
	} rights = { 0 };
	/* With room for one descriptor only, the kernel closes any others. */
	struct msghdr message = { .msg_iov = &data,
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size = recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (size < 0 && errno == EAGAIN)
		return false;
	PM_AUTO_CLOSE int ring_fd = -1;
	if (rights.header.cmsg_type == SCM_RIGHTS &&
	    rights.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&ring_fd, CMSG_DATA(&rights.header), sizeof(ring_fd));
	struct ucred peer = { 0 };
	if (size != sizeof(out->said) || out->said.token != config->token ||
	    out->said.problem >= PM_AGENT_PROBLEM_COUNT ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) != 0)
		return true;
	out->pid = peer.pid;
	if (peer.pid && ring_fd >= 0)
		map_ring(config, ring_fd, out);
	return true;
}

static void drop_connection(struct pm_greetings *greetings, size_t index)
{
	int *fds = greetings->silent_fds.items;
	close(fds[index]);
	memmove(fds + index, fds + index + 1,
		(--greetings->silent_fds.count - index) * sizeof(*fds));
}

struct pm_error *pm_greetings_next(struct pm_greetings *greetings, struct pm_greeting *out)
{
	/* Bounded, so that a flood of connections cannot keep the recorder from its rings. */
	for (size_t i = 0, turns = 0; !out->pid && turns < SOMAXCONN; turns++) {
		if (i == greetings->silent_fds.count) {
			PM_TRY(PM_VECTOR_RESERVE(&greetings->silent_fds, i + 1));
			int fd = accept4(greetings->fd, NULL, NULL, SOCK_CLOEXEC);
			if (fd < 0)
				break;
			greetings->silent_fds.items[greetings->silent_fds.count++] = fd;
		}
		if (receive(greetings->config, greetings->silent_fds.items[i], out))
			drop_connection(greetings, i);
		else if (greetings->silent_fds.count > MAX_SILENT_CONNECTIONS)
			drop_connection(greetings, 0);
		else
			i++;
	}
	return NULL;
}

void pm_greetings_fini(struct pm_greetings *greetings)
{
	pm_file_close(&greetings->fd);
	PM_VECTOR_EACH(fd, &greetings->silent_fds)
		close(*fd);
	PM_VECTOR_FINI(&greetings->silent_fds);
}

void pm_greeting_fini(struct pm_greeting *greeting)
{
	if (greeting->ring)
		munmap(greeting->ring, sizeof(*greeting->ring) + greeting->ring_bytes);
}
