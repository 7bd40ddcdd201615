/*
 * The *agent* is a library that is preloaded into the recorded program, and takes samples there in
 * a signal handler. This is all that it and the recorder share.
 *
 * The recorder gives the agent a configuration: through the environment, or by signals if the
 * agent is asleep in a service. At its first tick the agent connects to the recorder's socket,
 * sends a greeting with a *ring* of shared memory, and hangs up. From then on it writes messages to
 * the ring, and never waits for the recorder. The recorder trusts nothing that it reads there.
 */
#ifndef PM_RECORD_AGENT_PROTOCOL_H
#define PM_RECORD_AGENT_PROTOCOL_H

#include "record/engine/burst.h"

#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PM_AGENT_FILE_NAME "libperfmill-agent.so"
/* Holds the words of the configuration in hexadecimal, each followed by a colon; or this word. */
#define PM_AGENT_VARIABLE "PERFMILL_AGENT"
#define PM_AGENT_ASLEEP "asleep"
#define PM_AGENT_ASAN_OPTIONS "verify_asan_link_order=0"
/* A service may have loaded another release's agent. Change this with anything in this file. */
#define PM_AGENT_PROTOCOL 1

/*
 * The C library keeps signals 32 and 33 for itself: a program can neither block them, nor wait for
 * them, nor install a handler (nptl(7)). So no program takes ours away, or loses one of its own.
 */
#define PM_AGENT_TICK_SIGNAL 33
/* Goes to the sleeping thread, once for each word, with its index in si_errno. */
#define PM_AGENT_WAKE_SIGNAL 32
#define PM_AGENT_THREAD_NAME "perfmill-agent"

enum pm_agent_feature {
	PM_AGENT_SENDS_MAPS = 1 << 0, /* as the kernel reports none: mappings and thread names */
	PM_AGENT_WANTS_FRAMES = 1 << 1,
	PM_AGENT_MAY_USE_PERF_EVENTS = 1 << 2,
	PM_AGENT_TICKS_IN_KERNEL =
		1 << 3, /* a CPU timer that fires in a system call cannot break it */
	PM_AGENT_CAN_POPULATE = 1 << 4, /* the kernel has MADV_POPULATE_READ */
	PM_AGENT_COUNTS_KERNEL_TIME = 1 << 5,
	PM_AGENT_MAY_BE_TRACED = 1 << 6, /* as the recorder is */
};

struct pm_agent_config {
	uint64_t protocol;
	uint64_t socket_name; /* anyone can list it */
	uint64_t token;	      /* only the recorded processes know it */
	uint64_t recorder_uid;
	uint64_t features;
	uint64_t interval_ns; /* of a thread's CPU time between ticks */
	uint64_t jiffy_ns;    /* between the kernel's own ticks */
	uint64_t clock_id;
	uint64_t burst_length;	  /* 0 for plain samples */
	uint64_t stack_bytes;	  /* to copy for a plain sample */
	uint64_t ring_bytes;	  /* a power of two */
	uint64_t vvar_bytes;	  /* of the vDSO's data, which lies just below it */
	uint64_t seccomp_filters; /* so many are known to allow what the agent does */
};

#define PM_AGENT_CONFIG_WORDS (sizeof(struct pm_agent_config) / sizeof(uint64_t))

static inline bool pm_agent_config_is_valid(const struct pm_agent_config *config)
{
	return config->protocol == PM_AGENT_PROTOCOL && config->interval_ns && config->jiffy_ns &&
	       config->burst_length <= PM_MAX_BURST_LENGTH;
}

enum pm_agent_problem {
	PM_AGENT_FINE,
	/* After these, the process gives no samples. */
	PM_AGENT_NO_DECODER,
	PM_AGENT_NO_MEMORY,
	PM_AGENT_NO_EXECUTABLE_MEMORY,
	PM_AGENT_FILTERED,
	PM_AGENT_TRACED,
	PM_AGENT_OWN_RUNTIME,
	PM_AGENT_TAKEN_OVER, /* by an earlier recorder, which keeps it */
	/* These concern one thread. */
	PM_AGENT_SMALL_SIGNAL_STACK,
	PM_AGENT_NO_TIMER,
	PM_AGENT_PROBLEM_COUNT,
};

/** Comes with the descriptor of a ring, unless there is a problem. */
struct pm_agent_greeting {
	uint64_t token;
	uint64_t started_ns; /* differs after a fork or an exec */
	int32_t pid;	     /* in the agent's own namespace */
	uint32_t problem;
};

/** Each thread that is in the handler has a ring to itself, so a ring has one writer. */
struct pm_agent_ring {
	_Atomic uint64_t head; /* the bytes ever written */
	_Atomic uint64_t ticks_without_room;
	_Atomic uint64_t ticks_while_busy;
	_Alignas(64) _Atomic uint64_t tail; /* the bytes ever read */
	_Atomic bool is_closed;		    /* the recording is over */
	_Alignas(PM_PAGE_BYTES) uint8_t bytes[];
};

enum pm_agent_message_kind {
	PM_AGENT_PADDING, /* up to the ring's end; only its first two fields are there */
	/* struct pm_burst_summary, the frames, then the branches. */
	PM_AGENT_BURST,
	PM_AGENT_MADE_UP_BURST, /* the same, for the rest of a window that the kernel cut short */
	/* Where stacks are copied: PM_AGENT_REGISTERS registers, then the top of the stack. */
	PM_AGENT_SAMPLE,
	PM_AGENT_MAPS, /* whole lines of /proc/PID/maps, padded with NULs */
};

/* The general ones by their encoding, then the flags. */
#define PM_AGENT_REGISTERS (PM_X86_REGISTER_COUNT + 1)
#define PM_AGENT_MAX_MESSAGE_BYTES (64 * PM_KIB)

struct pm_agent_message {
	uint32_t size; /* with its body; a multiple of 8 */
	uint16_t kind;
	uint16_t is_in_step; /* see pm_timers_may_be_in_step() */
	int32_t tid;
	uint32_t cpu;
	uint64_t time_ns;
	uint64_t period_ns;
	uint64_t ip;	  /* where the tick found the thread */
	uint64_t took_ns; /* what the thread's tick before this one cost */
	char thread_name[16];
};

/** The abstract name of the recorder's socket. Returns the size of the address. */
static inline socklen_t pm_agent_address(uint64_t name, struct sockaddr_un *out)
{
	static const char prefix[] = "\0perfmill-";
	size_t size = sizeof(prefix) - 1;
	out->sun_family = AF_UNIX;
	memcpy(out->sun_path, prefix, size);
	for (int shift = 60; shift >= 0; shift -= 4)
		out->sun_path[size++] = "0123456789abcdef"[name >> shift & 15];
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
}

#endif
