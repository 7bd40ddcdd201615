#include "format/ctf.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>

#define PACKET_MAGIC 0xc1fc1fc1
#define METADATA_MAGIC 0x75d11d57
#define PACKET_HEADER_SIZE 84
#define END_TIME_AT 40
#define CONTENT_SIZE_AT 48
#define METADATA_HEADER_SIZE 37
#define METADATA_PACKET_SIZE 4096
#define PACKET_BYTES (256 * PM_KIB)
#define EXTENDED_HEADER 0xffff
#define COMM_SIZE 17
#define CHARACTER_TYPE "integer { size = 8; align = 8; signed = 1; encoding = UTF8; base = 10; }"

/* Readers use these only to pair streams with metadata, so they can be fixed for the same bytes. */
#define TRACE_UUID "70657266-6d69-4c6c-8d74-726163650001"
#define CLOCK_UUID "70657266-6d69-4c6c-8d63-6c6f636b0001"
static const uint8_t trace_uuid[16] = { 0x70, 0x65, 0x72, 0x66, 0x6d, 0x69, 0x4c, 0x6c,
					0x8d, 0x74, 0x72, 0x61, 0x63, 0x65, 0x00, 0x01 };

struct pm_ctf {
	struct pm_zip_writer *zip;
	const char *directory;
	struct pm_buffer classes; /* their declarations */
	uint32_t class_count;
	uint32_t stream_count; /* those that have ended */
	uint64_t packet_count; /* of the current stream, like the rest */
	uint64_t first_ns;     /* in the packet */
	uint64_t last_ns;
	struct pm_buffer events;
	struct pm_ctf_event last_event; /* of any stream */
	char last_comm[COMM_SIZE];
};

struct pm_error *pm_ctf_new(struct pm_zip_writer *zip, const char *directory, struct pm_ctf **out)
{
	struct pm_ctf *ctf = calloc(1, sizeof(*ctf));
	PM_TRY_ALLOC(ctf);
	ctf->zip = zip;
	ctf->directory = directory;
	*out = ctf;
	return NULL;
}

void pm_ctf_free(struct pm_ctf *ctf)
{
	if (!ctf)
		return;
	pm_buffer_fini(&ctf->classes);
	pm_buffer_fini(&ctf->events);
	free(ctf);
}

/** PerfView's parser knows no escapes, and looks for braces and semicolons even inside quotes. */
static void put_word(struct pm_buffer *out, const char *text, const char *allowed)
{
	for (; *text; text++) {
		bool is_plain = isascii(*text) && (isalnum(*text) || strchr(allowed, *text));
		pm_buffer_char(out, is_plain ? *text : '_');
	}
}

static void put_integer(struct pm_buffer *out, enum pm_ctf_type type, unsigned size)
{
	pm_buffer_printf(
		out,
		"\t\tinteger { size = %u; align = 8; signed = %d; encoding = none; base = %d; } ",
		8 * size, type == PM_CTF_SIGNED, type == PM_CTF_ADDRESS ? 16 : 10);
}

/** Readers drop the leading underscore, which keeps a name from being taken for a keyword. */
static void put_field(struct pm_buffer *out, const struct pm_ctf_field *field, const char *name)
{
	if (field->type == PM_CTF_BYTES) {
		put_integer(out, PM_CTF_UNSIGNED, 4);
		pm_buffer_printf(out, "__%s_length;\n", name);
		put_integer(out, PM_CTF_SIGNED, 1);
		pm_buffer_printf(out, "_%s[ __%s_length ];\n", name, name);
		return;
	}
	if (field->type == PM_CTF_CHARACTERS) {
		pm_buffer_printf(out, "\t\t" CHARACTER_TYPE " _%s[%u];\n", name, field->size);
		return;
	}
	if (field->type == PM_CTF_STRING)
		pm_buffer_text(out, "\t\tstring ");
	else if (field->type == PM_CTF_DOUBLE)
		pm_buffer_text(out,
			       "\t\tfloating_point { exp_dig = 11; mant_dig = 53; align = 8; } ");
	else
		put_integer(out, field->type, field->size);
	pm_buffer_printf(out, "_%s;\n", name);
}

struct pm_error *pm_ctf_declare(struct pm_ctf *ctf, const char *name,
				const struct pm_ctf_field *fields, size_t count, uint32_t *out_id)
{
	struct pm_buffer *out = &ctf->classes;
	pm_buffer_text(out, "event {\n\tname = \"");
	put_word(out, name, ":-./");
	pm_buffer_printf(out,
			 "\";\n\tid = %" PRIu32 ";\n\tstream_id = 0;\n\tloglevel = 13;\n"
			 "\tfields := struct {\n",
			 ctf->class_count);
	PM_SCOPED(pm_interner) taken = { 0 };
	for (size_t i = 0; i < count; i++) {
		PM_SCOPED(pm_buffer) word = { 0 };
		put_word(&word, fields[i].name, "");
		uint32_t id;
		while (!word.failed &&
		       (!word.size || pm_interner_find(&taken, word.data, word.size, &id)))
			pm_buffer_printf(&word, "_%zu", i);
		PM_TRY(pm_interner_add_string(&taken, pm_buffer_string(&word), &id));
		PM_TRY(pm_buffer_check(&word));
		put_field(out, &fields[i], pm_buffer_string(&word));
	}
	pm_buffer_text(out, "\t};\n};\n\n");
	*out_id = ctf->class_count++;
	return pm_buffer_check(out);
}

static struct pm_error *end_packet(struct pm_ctf *ctf)
{
	if (!ctf->events.size)
		return pm_buffer_check(&ctf->events);
	if (!ctf->packet_count)
		PM_TRY(pm_zip_writer_begin(ctf->zip, "%s/channel0_%" PRIu32, ctf->directory,
					   ctf->stream_count));
	uint64_t bits = 8 * (uint64_t)(PACKET_HEADER_SIZE + ctf->events.size);
	PM_SCOPED(pm_buffer) header = { 0 };
	pm_buffer_le32(&header, PACKET_MAGIC);
	pm_buffer_bytes(&header, trace_uuid, sizeof(trace_uuid));
	pm_buffer_le32(&header, 0); /* the one kind of stream */
	pm_buffer_le64(&header, ctf->stream_count);
	pm_buffer_le64(&header, ctf->first_ns);
	pm_buffer_le64(&header, ctf->last_ns);
	pm_buffer_le64(&header, bits);
	pm_buffer_le64(&header, bits);
	pm_buffer_le64(&header, ctf->packet_count++);
	pm_buffer_le64(&header, 0); /* events discarded */
	pm_buffer_le32(&header, ctf->stream_count);
	PM_TRY(pm_zip_writer_flush(ctf->zip, &header));
	return pm_zip_writer_flush(ctf->zip, &ctf->events);
}

void pm_ctf_put_characters(struct pm_buffer *out, const char *text, size_t size)
{
	size_t end = out->size + size;
	pm_text_put_printable(out, text);
	out->size = PM_MIN(out->size, end - 1);
	pm_buffer_fill(out, 0, end - out->size);
}

struct pm_error *pm_ctf_add(struct pm_ctf *ctf, const struct pm_ctf_event *event)
{
	PM_TRY(pm_buffer_check(event->payload));
	struct pm_buffer *out = &ctf->events;
	ctf->last_ns = PM_MAX(ctf->last_ns, event->time_ns);
	if (!out->size)
		ctf->first_ns = ctf->last_ns;
	pm_buffer_le16(out, EXTENDED_HEADER);
	pm_buffer_le32(out, event->class_id);
	pm_buffer_le64(out, ctf->last_ns);
	pm_buffer_le32(out, (uint32_t)event->pid);
	pm_buffer_le32(out, (uint32_t)event->tid);
	pm_ctf_put_characters(out, event->comm, COMM_SIZE);
	PM_TRY(pm_buffer_check(out));
	memcpy(ctf->last_comm, out->data + out->size - COMM_SIZE, COMM_SIZE);
	ctf->last_event = *event;
	pm_buffer_bytes(out, event->payload->data, event->payload->size);
	return out->size >= PACKET_BYTES ? end_packet(ctf) : NULL;
}

struct pm_ctf_event pm_ctf_last_event(const struct pm_ctf *ctf)
{
	const struct pm_ctf_event *last = &ctf->last_event;
	return (struct pm_ctf_event){
		.time_ns = last->time_ns, .pid = last->pid, .tid = last->tid, .comm = ctf->last_comm
	};
}

struct pm_error *pm_ctf_end_stream(struct pm_ctf *ctf)
{
	PM_TRY(end_packet(ctf));
	ctf->stream_count += ctf->packet_count > 0;
	ctf->packet_count = 0;
	ctf->last_ns = 0;
	return NULL;
}

static const char trace_declaration[] =
	"/* CTF 1.8 */\n\n"
	"typealias integer { size = 8; align = 8; signed = false; } := uint8_t;\n"
	"typealias integer { size = 16; align = 8; signed = false; } := uint16_t;\n"
	"typealias integer { size = 32; align = 8; signed = false; } := uint32_t;\n"
	"typealias integer { size = 64; align = 8; signed = false; } := uint64_t;\n\n"
	"trace {\n\tmajor = 1;\n\tminor = 8;\n\tuuid = \"" TRACE_UUID "\";\n\tbyte_order = le;\n"
	"\tpacket.header := struct {\n\t\tuint32_t magic;\n\t\tuint8_t  uuid[16];\n"
	"\t\tuint32_t stream_id;\n\t\tuint64_t stream_instance_id;\n\t};\n};\n\n";

static const char stream_declaration[] =
	"typealias integer {\n\tsize = 32; align = 8; signed = false;\n"
	"\tmap = clock.monotonic.value;\n} := uint32_clock_monotonic_t;\n\n"
	"typealias integer {\n\tsize = 64; align = 8; signed = false;\n"
	"\tmap = clock.monotonic.value;\n} := uint64_clock_monotonic_t;\n\n"
	"struct packet_context {\n\tuint64_clock_monotonic_t timestamp_begin;\n"
	"\tuint64_clock_monotonic_t timestamp_end;\n\tuint64_t content_size;\n"
	"\tuint64_t packet_size;\n\tuint64_t packet_seq_num;\n\tuint64_t events_discarded;\n"
	"\tuint32_t cpu_id;\n};\n\n"
	"struct event_header_large {\n"
	"\tenum : uint16_t { compact = 0 ... 65534, extended = 65535 } id;\n\tvariant <id> {\n"
	"\t\tstruct {\n\t\t\tuint32_clock_monotonic_t timestamp;\n\t\t} compact;\n"
	"\t\tstruct {\n\t\t\tuint32_t id;\n\t\t\tuint64_clock_monotonic_t timestamp;\n"
	"\t\t} extended;\n\t} v;\n} align(8);\n\n"
	"stream {\n\tid = 0;\n\tevent.header := struct event_header_large;\n"
	"\tpacket.context := struct packet_context;\n\tevent.context := struct {\n"
	"\t\tinteger { size = 32; align = 8; signed = 1; encoding = none; base = 10; } _vpid;\n"
	"\t\tinteger { size = 32; align = 8; signed = 1; encoding = none; base = 10; } _vtid;\n"
	"\t\t" CHARACTER_TYPE " _procname[17];\n\t};\n};\n\n";

struct pm_error *pm_ctf_finish(struct pm_ctf *ctf, const char *hostname, uint64_t epoch_ns)
{
	PM_TRY(pm_ctf_end_stream(ctf));
	if (!ctf->stream_count)
		return NULL;
	PM_SCOPED(pm_buffer) text = { 0 };
	pm_buffer_text(&text, trace_declaration);
	pm_buffer_text(&text, "env {\n\tdomain = \"ust\";\n\ttracer_name = \"perfmill\";\n"
			      "\ttracer_major = 1;\n\ttracer_minor = 0;\n\thostname = \"");
	put_word(&text, *hostname ? hostname : "unknown", "-.");
	pm_buffer_printf(&text,
			 "\";\n};\n\nclock {\n\tname = \"monotonic\";\n\tuuid = \"" CLOCK_UUID
			 "\";\n"
			 "\tdescription = \"Monotonic Clock\";\n\tfreq = 1000000000;\n"
			 "\toffset = %" PRIu64 ";\n\tabsolute = TRUE;\n};\n\n",
			 PM_MAX(epoch_ns, 1)); /* PerfView takes one off, unsigned */
	pm_buffer_text(&text, stream_declaration);
	pm_buffer_bytes(&text, ctf->classes.data, ctf->classes.size);
	PM_TRY(pm_buffer_check(&text));
	PM_SCOPED(pm_buffer) packets = { 0 };
	const size_t room = METADATA_PACKET_SIZE - METADATA_HEADER_SIZE;
	for (size_t done = 0; done < text.size; done += room) {
		size_t size = PM_MIN(room, text.size - done);
		pm_buffer_le32(&packets, METADATA_MAGIC);
		pm_buffer_bytes(&packets, trace_uuid, sizeof(trace_uuid));
		pm_buffer_le32(&packets, 0); /* no checksum */
		pm_buffer_le32(&packets, 8 * (uint32_t)(METADATA_HEADER_SIZE + size));
		pm_buffer_le32(&packets, 8 * METADATA_PACKET_SIZE);
		pm_buffer_bytes(&packets, "\0\0\0\1\10", 5); /* plain bytes; version 1.8 */
		pm_buffer_bytes(&packets, text.data + done, size);
		pm_buffer_fill(&packets, 0, room - size);
	}
	PM_TRY(pm_zip_writer_begin(ctf->zip, "%s/metadata", ctf->directory));
	return pm_zip_writer_flush(ctf->zip, &packets);
}

bool pm_ctf_metadata_has_packets(int fd)
{
	uint8_t magic[4];
	size_t size = 0;
	pm_error_free(pm_file_read_at(fd, 0, magic, sizeof(magic), &size));
	return size == sizeof(magic) && pm_load_u32(magic, false) == METADATA_MAGIC;
}

uint64_t pm_ctf_event_bytes(int fd, uint64_t *out_time_ns)
{
	uint64_t total = 0;
	for (uint64_t file_off = 0;;) {
		uint8_t header[CONTENT_SIZE_AT + 16];
		size_t size = 0;
		pm_error_free(pm_file_read_at(fd, file_off, header, sizeof(header), &size));
		if (size < sizeof(header) || pm_load_u32(header, false) != PACKET_MAGIC)
			return total;
		uint64_t content_size = pm_load_u64(header + CONTENT_SIZE_AT, false) / 8;
		uint64_t packet_size = pm_load_u64(header + CONTENT_SIZE_AT + 8, false) / 8;
		if (packet_size < PM_MAX(content_size, sizeof(header)))
			return total;
		if (content_size > PACKET_HEADER_SIZE)
			*out_time_ns = pm_load_u64(header + END_TIME_AT, false);
		total += content_size - PM_MIN(content_size, PACKET_HEADER_SIZE);
		file_off += packet_size;
	}
}
