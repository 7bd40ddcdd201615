#include "object/search/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

/* The library brings in curl and TLS, which take longer to load than most conversions to run. */
struct client_library {
	void *(*begin)(void);
	int (*find)(void *client, const unsigned char *id, int id_size, char **out_path);
	int (*find_source)(void *client, const unsigned char *id, int id_size, const char *name,
			   char **out_path);
	void (*end)(void *client);
};

static bool load_function(void *library, const char *name, void *out_function)
{
	void *function = dlsym(library, name);
	memcpy(out_function, (const void *)&function, sizeof(function));
	return function != NULL;
}

static int download(const struct client_library *library, const struct pm_build_id *id,
		    const char *source_path, char **out_path)
{
	void *client = library->begin();
	if (!client)
		return -ENOMEM;
	int fd = source_path ?
			 library->find_source(client, id->bytes, id->size, source_path, out_path) :
			 library->find(client, id->bytes, id->size, out_path);
	library->end(client);
	return fd < 0 ? fd : close(fd);
}

static char *fetch(const char *finder, const struct pm_build_id *id, const char *source_path,
		   struct pm_notes *notes)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");
	if (!urls || !urls[strspn(urls, " ")] || !id->size || pm_build_id_is_fingerprint(id))
		return NULL;
	void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_NODELETE);
	struct client_library library;
	char *path = NULL;
	if (handle && load_function(handle, "debuginfod_begin", (void *)&library.begin) &&
	    load_function(handle, finder,
			  source_path ? (void *)&library.find_source : (void *)&library.find) &&
	    load_function(handle, "debuginfod_end", (void *)&library.end)) {
		int status = download(&library, id, source_path, &path);
		char reason[128];
		if (status < 0 && status != -ENOENT)
			pm_notes_item(notes, PM_NOTE_WARNING, "a server in DEBUGINFOD_URLS failed",
				      "%s", strerror_r(-status, reason, sizeof(reason)));
	} else {
		pm_notes_add(notes, PM_NOTE_WARNING,
			     "DEBUGINFOD_URLS is ignored, as " LIBRARY " is not installed");
	}
	if (handle)
		dlclose(handle);
	return path;
}

char *pm_debuginfod_fetch(enum pm_debuginfod_artifact artifact, const struct pm_build_id *id,
			  struct pm_notes *notes)
{
	return fetch(artifact == PM_DEBUGINFOD_EXECUTABLE ? "debuginfod_find_executable" :
							    "debuginfod_find_debuginfo",
		     id, NULL, notes);
}

char *pm_debuginfod_fetch_source(const struct pm_build_id *id, const char *source_path,
				 struct pm_notes *notes)
{
	return fetch("debuginfod_find_source", id, source_path, notes);
}
