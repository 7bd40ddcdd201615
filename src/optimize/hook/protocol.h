/*
 * The *hook* is a small library that is preloaded into every process of a build. When it finds
 * itself in a compiler, it starts that again with more flags. This reaches a compiler however the
 * build system names it, keeps the project's own flags, and leaves nothing in its configuration.
 *
 * `optimize` instructs the hook through the environment, and the hook answers in a journal.
 */
#ifndef PM_OPTIMIZE_HOOK_PROTOCOL_H
#define PM_OPTIMIZE_HOOK_PROTOCOL_H

#define PM_HOOK_FILE_NAME "libperfmill-hook.so"

/** The path of the journal. Without it the hook does nothing. */
#define PM_HOOK_JOURNAL "PERFMILL_HOOK_JOURNAL"
/** When the build began, in nanoseconds on the clock of file times. */
#define PM_HOOK_START "PERFMILL_HOOK_START"
/** Set if nothing is to be stripped. */
#define PM_HOOK_KEEP_SYMBOLS "PERFMILL_HOOK_KEEP_SYMBOLS"

/* The flags to add, with PM_HOOK_SEPARATOR after each. */
#define PM_HOOK_GCC_FLAGS "PERFMILL_HOOK_GCC"
#define PM_HOOK_CLANG_FLAGS "PERFMILL_HOOK_CLANG"
#define PM_HOOK_RUSTC_FLAGS "PERFMILL_HOOK_RUSTC"
#define PM_HOOK_SEPARATOR "\x1f"

/**
 * Cargo rebuilds only for flags that it knows of. So it gets the *stamp*, a --cfg flag that differs
 * in each build, and the hook adds the real flags wherever rustc is given the stamp.
 */
#define PM_HOOK_STAMP "PERFMILL_HOOK_STAMP"
/** Set if Cargo takes its flags from a [target] table, which makes it ignore those of [build]. */
#define PM_HOOK_STAMP_TARGET "PERFMILL_HOOK_STAMP_TARGET"

/** An entry of the journal is one of these bytes, a path, and a NUL. */
enum pm_hook_event {
	PM_HOOK_OPTIMIZED = 'O',   /* this compiler compiled something */
	PM_HOOK_UNOPTIMIZED = 'U', /* the same, but without optimization */
	PM_HOOK_OLD_OBJECT = 'S',  /* this object is older than the build that links it */
	PM_HOOK_CLANG_RAN = 'C',   /* this compiler is Clang */
	PM_HOOK_LINKED = 'L',	   /* a compiler is to link this file */
	PM_HOOK_CARGO_ASKED = 'Q', /* Cargo asked rustc about a target, as before each build */
	PM_HOOK_STAMP_SEEN = 'M',  /* rustc compiled with the stamp */
};

#endif
