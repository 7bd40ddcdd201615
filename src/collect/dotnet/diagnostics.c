/* The protocol is that of dotnet/diagnostics, documentation/design-docs/ipc-protocol.md. */
#include "collect/dotnet/diagnostics.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "os/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define HEADER_SIZE 20
#define REPLY_OK 0
#define UNKNOWN_COMMAND 0x80131385
#define TIMEOUT_S 10
#define BUFFER_MB 256
#define FORMAT_NETTRACE 1
#define MAX_SOCKET_PATH (sizeof((struct sockaddr_un){ 0 }.sun_path) - 1)

static const char magic[] = "DOTNET_IPC_V1";

/* The set of a command in the low byte, and its number in the high one. */
enum command {
	STOP_TRACING = 0x0102,
	COLLECT_TRACING_2 = 0x0302,
	ENABLE_PERF_MAP = 0x0504,
	DISABLE_PERF_MAP = 0x0604,
};

bool pm_diagnostics_are_expected(const struct pm_live_process *process)
{
	return pm_process_has_mapped(process->pid, "/libcoreclr.so");
}

/** Opens the socket's name, in the process's own view of its TMPDIR. -1 when it is not there. */
static int open_socket_file(const struct pm_live_process *process)
{
	PM_SCOPED(pm_buffer) directory = { 0 };
	if (!pm_live_process_variable(process->pid, "TMPDIR", &directory))
		pm_buffer_text(&directory, "/tmp");
	PM_AUTO_CLOSE int folder_fd =
		pm_live_process_open_folder(process->pid, pm_buffer_string(&directory));
	char name[64];
	size_t through_pid =
		(size_t)snprintf(name, sizeof(name), "dotnet-diagnostic-%d-", process->inner_pid);
	snprintf(name + through_pid, sizeof(name) - through_pid, "%" PRIu64 "-socket",
		 process->start_ticks);
	/* The runtime cuts the path off where a socket address ends. */
	size_t used = directory.size + !pm_text_ends_with(pm_buffer_string(&directory), "/");
	size_t room = MAX_SOCKET_PATH - PM_MIN(used, MAX_SOCKET_PATH);
	name[PM_MIN(room, sizeof(name) - 1)] = '\0';
	PM_AUTO_CLOSE int fd =
		folder_fd < 0 ? -1 : openat(folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode))
		return -1;
	/* A name without the pid would fit every program that has this TMPDIR. */
	return room >= through_pid || pm_diagnostics_are_expected(process) ? pm_file_move(&fd) : -1;
}

bool pm_diagnostics_exist(const struct pm_live_process *process)
{
	PM_AUTO_CLOSE int fd = open_socket_file(process);
	return fd >= 0;
}

static struct pm_error *connect_to(const struct pm_live_process *process, int *out_fd)
{
	PM_AUTO_CLOSE int file_fd = open_socket_file(process);
	if (file_fd < 0)
		return pm_error_new(PM_ESYSTEM, "its diagnostics socket is gone");
	/* The real path may be longer than a socket address can be. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file_fd);
	const struct timeval timeout = { .tv_sec = TIMEOUT_S };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	PM_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof(address)) != 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
		return pm_error_system(errno, "cannot connect to its diagnostics socket");
	if (peer.pid != process->pid)
		return pm_error_new(PM_EREFUSED,
				    "another process listens on its diagnostics socket");
	*out_fd = pm_file_move(&fd);
	return NULL;
}

static struct pm_error *send_command(const struct pm_live_process *process, enum command command,
				     const struct pm_buffer *payload, int *out_fd)
{
	PM_TRY(pm_buffer_check(payload));
	if (HEADER_SIZE + payload->size > UINT16_MAX)
		return pm_error_new(PM_ELIMIT, "too many providers for one request");
	PM_SCOPED(pm_buffer) message = { 0 };
	pm_buffer_bytes(&message, magic, sizeof(magic));
	pm_buffer_le16(&message, (uint16_t)(HEADER_SIZE + payload->size));
	pm_buffer_le16(&message, command);
	pm_buffer_le16(&message, 0);
	pm_buffer_bytes(&message, payload->data, payload->size);
	PM_TRY(pm_buffer_check(&message));
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(connect_to(process, &fd));
	if (send(fd, message.data, message.size, MSG_NOSIGNAL) != (ssize_t)message.size)
		return pm_error_system(errno, "cannot write to its diagnostics socket");
	*out_fd = pm_file_move(&fd);
	return NULL;
}

static struct pm_error *receive(int fd, uint8_t *bytes, size_t size)
{
	ssize_t got = size ? recv(fd, bytes, size, MSG_WAITALL) : 0;
	if (got < 0 && errno == EAGAIN)
		return pm_error_new(PM_ESYSTEM,
				    "the runtime gave no answer in %d s; is it stopped?",
				    TIMEOUT_S);
	return got == (ssize_t)size ? NULL :
				      pm_error_new(PM_ESYSTEM, "the runtime closed the connection");
}

static struct pm_error *refusal(uint64_t result)
{
	if (result == UNKNOWN_COMMAND)
		return pm_error_new(PM_EUNSUPPORTED, "the runtime is too old for that");
	return pm_error_new(PM_EREFUSED, "the runtime refused, with code %#" PRIx64, result);
}

/** Every answer that we ask for is one number, of 4 or 8 bytes. */
static struct pm_error *read_reply(int fd, uint64_t *out)
{
	uint8_t bytes[HEADER_SIZE + 8] = { 0 };
	PM_TRY(receive(fd, bytes, HEADER_SIZE));
	size_t size = pm_load_u16(bytes + sizeof(magic), PM_HOST_IS_BIG_ENDIAN);
	if (memcmp(bytes, magic, sizeof(magic)) != 0 || size < HEADER_SIZE || size > sizeof(bytes))
		return pm_error_new(PM_ECORRUPT, "the runtime's answer makes no sense");
	PM_TRY(receive(fd, bytes + HEADER_SIZE, size - HEADER_SIZE));
	*out = pm_load_u64(bytes + HEADER_SIZE, PM_HOST_IS_BIG_ENDIAN);
	return bytes[sizeof(magic) + 3] == REPLY_OK ? NULL : refusal(*out);
}

static struct pm_error *ask(const struct pm_live_process *process, enum command command,
			    const struct pm_buffer *payload)
{
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(send_command(process, command, payload, &fd));
	uint64_t result = 0;
	PM_TRY(read_reply(fd, &result));
	return result ? refusal(result) : NULL;
}

struct pm_error *pm_diagnostics_enable_maps(const struct pm_live_process *process,
					    enum pm_runtime_maps maps)
{
	PM_SCOPED(pm_buffer) payload = { 0 };
	pm_buffer_le32(&payload, maps);
	return ask(process, ENABLE_PERF_MAP, &payload);
}

struct pm_error *pm_diagnostics_disable_maps(const struct pm_live_process *process)
{
	return ask(process, DISABLE_PERF_MAP, &(struct pm_buffer){ 0 });
}

struct pm_error *pm_diagnostics_start_tracing(const struct pm_live_process *process,
					      const struct pm_provider *providers, size_t count,
					      uint64_t *out_session, int *out_fd)
{
	PM_SCOPED(pm_buffer) payload = { 0 };
	pm_buffer_le32(&payload, BUFFER_MB);
	pm_buffer_le32(&payload, FORMAT_NETTRACE);
	pm_buffer_u8(&payload, true); /* end with the names of methods, for the events' stacks */
	pm_buffer_le32(&payload, (uint32_t)count);
	for (const struct pm_provider *provider = providers; count--; provider++) {
		pm_buffer_le64(&payload, provider->keywords);
		pm_buffer_le32(&payload, provider->level);
		size_t units = strlen(provider->name) + 1;
		pm_buffer_le32(&payload, (uint32_t)units);
		for (size_t i = 0; i < units; i++)
			pm_buffer_le16(&payload, (uint8_t)provider->name[i]);
		pm_buffer_le32(&payload, 0); /* no arguments */
	}
	PM_AUTO_CLOSE int fd = -1;
	PM_TRY(send_command(process, COLLECT_TRACING_2, &payload, &fd));
	PM_TRY(read_reply(fd, out_session));
	*out_fd = pm_file_move(&fd);
	return NULL;
}

struct pm_error *pm_diagnostics_stop_tracing(const struct pm_live_process *process,
					     uint64_t session, int *out_fd)
{
	PM_SCOPED(pm_buffer) payload = { 0 };
	pm_buffer_le64(&payload, session);
	return send_command(process, STOP_TRACING, &payload, out_fd);
}
