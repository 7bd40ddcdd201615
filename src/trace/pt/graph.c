#include "trace/pt/graph.h"

#include <Zydis/Zydis.h>

/* Zeros decode as instructions, but no program runs so far without a branch. */
#define MAX_RANGE_BYTES PM_MIB

struct pm_error *pm_pt_graph_prepare(struct pm_pt_graph *graph)
{
	if (!graph->jumps)
		PM_TRY_ALLOC(graph->jumps =
				     calloc((size_t)1 << PM_PT_JUMP_BITS, sizeof(*graph->jumps)));
	return NULL;
}

void pm_pt_graph_fini(struct pm_pt_graph *graph)
{
	pm_arena_fini(&graph->nodes);
	pm_map_fini(&graph->starts);
	free(graph->jumps);
	PM_VECTOR_FINI(&graph->touched);
	*graph = (struct pm_pt_graph){ 0 };
}

void pm_pt_graph_flush(struct pm_pt_graph *graph, struct pm_decoding *decoding)
{
	PM_VECTOR_EACH(touch, &graph->touched) {
		const struct pm_pt_node *node = touch->node;
		if (touch->edge != &node->edges[0])
			pm_decoding_count(decoding, &(struct pm_traced_count){
							    node->start_vaddr, node->branch_vaddr,
							    touch->to_vaddr, PM_COUNTED_RUN,
							    touch->edge->count });
		touch->edge->count = 0;
	}
	graph->touched.count = 0;
}

/** The exit of a node that would end at @vaddr if no instruction is there; else PM_EXIT_DIRECT. */
static enum pm_node_exit decode(struct pm_decoding *decoding, uint64_t vaddr,
				ZydisDecodedInstruction *out)
{
	const struct pm_trace_context *context = &decoding->piece->place.context;
	uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
	size_t size = pm_code_read(&decoding->code, context, vaddr, code, sizeof(code));
	bool is_64_bit = context->isa == PM_ISA_X86_64;
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder,
			 is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
			 is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZyanStatus status = size ? ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, out) :
				   ZYDIS_STATUS_NO_MORE_DATA;
	if (status == ZYDIS_STATUS_NO_MORE_DATA)
		return PM_EXIT_NO_CODE;
	return ZYAN_SUCCESS(status) ? PM_EXIT_DIRECT : PM_EXIT_INVALID;
}

/** ERETS, ERETU and UIRET, by their encoding, since Zydis 4.0 knows only the last. */
static bool is_newer_return(const ZydisDecodedInstruction *instruction)
{
	const unsigned modrm =
		0xc0U | (unsigned)instruction->raw.modrm.reg << 3 | instruction->raw.modrm.rm;
	bool is_repeated = false;
	for (size_t i = 0; i < instruction->raw.prefix_count; i++)
		is_repeated |= (instruction->raw.prefixes[i].value & 0xfe) == 0xf2;
	return is_repeated && instruction->opcode_map == ZYDIS_OPCODE_MAP_0F &&
	       instruction->opcode == 1 && instruction->raw.modrm.mod == 3 &&
	       (modrm == 0xca || modrm == 0xec);
}

/** enum pm_branch_kind, but for PM_KIND_BRANCH, of an instruction that changes privilege; else 0.
 */
static unsigned kind_of_far(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return PM_KIND_CALL | PM_KIND_SYSTEM;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return PM_KIND_RETURN | PM_KIND_SYSTEM;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return PM_KIND_CALL | PM_KIND_INTERRUPT;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return PM_KIND_RETURN | PM_KIND_INTERRUPT;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return PM_KIND_CALL | PM_KIND_VM_ENTRY;
	default:
		return is_newer_return(instruction) ? PM_KIND_RETURN | PM_KIND_INTERRUPT : 0;
	}
}

/** False for an instruction that is no branch. */
static bool end_node(struct pm_pt_node *node, const ZydisDecodedInstruction *instruction,
		     bool is_64_bit)
{
	ZydisMnemonic mnemonic = instruction->mnemonic;
	bool is_direct = instruction->raw.imm[0].is_relative && mnemonic != ZYDIS_MNEMONIC_XBEGIN;
	bool is_far = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	unsigned kind = kind_of_far(instruction);
	node->exit = is_far || kind ? PM_EXIT_FAR : is_direct ? PM_EXIT_DIRECT : PM_EXIT_INDIRECT;
	if (mnemonic == ZYDIS_MNEMONIC_CALL) {
		kind = PM_KIND_CALL;
		/* A call of the next instruction only fetches its address. */
		node->saves_return = !is_far && !(is_direct && !instruction->raw.imm[0].value.s);
	} else if (mnemonic == ZYDIS_MNEMONIC_RET) {
		kind = PM_KIND_RETURN;
		node->exit = is_far ? PM_EXIT_FAR : PM_EXIT_RETURN;
	} else if (is_direct && mnemonic != ZYDIS_MNEMONIC_JMP) {
		kind = PM_KIND_CONDITIONAL;
		node->exit = PM_EXIT_CONDITIONAL;
	} else if (!kind && mnemonic != ZYDIS_MNEMONIC_JMP) {
		return false;
	} else if (node->exit == PM_EXIT_INDIRECT) {
		kind = PM_KIND_INDIRECT;
	}
	node->branch_kind = (uint16_t)(kind | PM_KIND_BRANCH);
	node->branch_size = instruction->length;
	node->target_vaddr = node->branch_vaddr + instruction->length +
			     (uint64_t)instruction->raw.imm[0].value.s;
	if (!is_64_bit)
		node->target_vaddr &= UINT32_MAX;
	return true;
}

static void fill_node(struct pm_pt_node *node, struct pm_decoding *decoding)
{
	const struct pm_trace_context *context = &decoding->piece->place.context;
	node->mapped_at = pm_code_window(&decoding->code, context, node->block_vaddr)->mapped_at;
	node->instructions = node->previous_instructions;
	ZydisDecodedInstruction instruction;
	for (node->branch_vaddr = node->block_vaddr;; node->branch_vaddr += instruction.length) {
		node->exit = node->branch_vaddr - node->start_vaddr > MAX_RANGE_BYTES ?
				     PM_EXIT_INVALID :
				     decode(decoding, node->branch_vaddr, &instruction);
		if (node->exit != PM_EXIT_DIRECT)
			return;
		node->instructions++;
		if (end_node(node, &instruction, context->isa == PM_ISA_X86_64))
			return;
	}
}

static struct pm_pt_node *add_node(struct pm_pt_graph *graph, struct pm_decoding *decoding,
				   struct pm_pt_node wanted)
{
	struct pm_pt_node *node = pm_arena_copy(&graph->nodes, &wanted, sizeof(wanted));
	if (node) {
		fill_node(node, decoding);
		return node;
	}
	pm_decoding_try(decoding, pm_error_nomem());
	graph->spare = (struct pm_pt_node){ .exit = PM_EXIT_INVALID };
	return &graph->spare;
}

struct pm_pt_node *pm_pt_graph_start(struct pm_pt_graph *graph, struct pm_decoding *decoding,
				     uint64_t vaddr)
{
	const struct pm_trace_context *context = &decoding->piece->place.context;
	uint64_t key = pm_hash_pair(pm_code_key(context) + context->isa, vaddr);
	struct pm_pt_node *node = pm_map_pointer(&graph->starts, key);
	if (node)
		return node;
	node = add_node(graph, decoding,
			(struct pm_pt_node){ .start_vaddr = vaddr, .block_vaddr = vaddr });
	struct pm_map_entry *entry = pm_map_entry(&graph->starts, key);
	if (pm_decoding_try(decoding, entry ? NULL : pm_error_nomem()))
		entry->pointer = node;
	return node;
}

struct pm_pt_node *pm_pt_graph_next(struct pm_pt_graph *graph, struct pm_decoding *decoding,
				    struct pm_pt_node *node)
{
	if (!node->edges[0].target)
		node->edges[0].target = add_node(
			graph, decoding,
			(struct pm_pt_node){ .start_vaddr = node->start_vaddr,
					     .block_vaddr = node->branch_vaddr + node->branch_size,
					     .previous_vaddr = node->branch_vaddr,
					     .previous_instructions = node->instructions });
	return node->edges[0].target;
}

bool pm_pt_node_find(const struct pm_pt_node *node, struct pm_decoding *decoding, uint64_t vaddr,
		     uint32_t *out_instructions, uint64_t *out_last_vaddr)
{
	if (vaddr - node->block_vaddr > node->branch_vaddr - node->block_vaddr)
		return false;
	*out_instructions = node->previous_instructions;
	*out_last_vaddr = node->previous_vaddr;
	uint64_t at = node->block_vaddr;
	for (ZydisDecodedInstruction instruction;
	     at < vaddr && decode(decoding, at, &instruction) == PM_EXIT_DIRECT;
	     at += instruction.length) {
		++*out_instructions;
		*out_last_vaddr = at;
	}
	return at == vaddr;
}
