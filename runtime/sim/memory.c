/* The data in DRAM and in the SRF, and the transfers between them. */
#include <stdlib.h>

#include <inttypes.h>

#include "runtime/sim/processor.h"

uint32_t segment_add(Processor *processor, Segment segment) {
    if (!processor->free_segments.count) {
        LIST_PUSH(&processor->arena, processor->segments, segment);
        return processor->segments.count - 1;
    }

    uint32_t number = processor->free_segments.items[--processor->free_segments.count];
    processor->segments.items[number] = segment;
    return number;
}

Segment *segment_find(Processor *processor, HostCodePlace origin, uint64_t number) {
    if (number < processor->segments.count && processor->segments.items[number].kind != SEGMENT_FREE)
        return &processor->segments.items[number];
    sim_fault(processor, origin, "there is no segment %" PRIu64, number);
    return NULL;
}

const Word *segment_read(Processor *processor, HostCodePlace origin, uint64_t number, uint64_t end) {
    const Segment *segment = segment_find(processor, origin, number);
    if (!segment) return NULL;
    if (end <= segment->size) return segment->words;
    sim_fault(processor, origin, "word %" PRIu64 " of segment %" PRIu64 " is read, and only %" PRIu64 " were written",
              end - 1, number, segment->size);
    return NULL;
}

/* The segment's words, grown with zeros so that the first `end` of them exist. */
static Word *segment_write(Processor *processor, HostCodePlace origin, uint64_t number, uint64_t end) {
    Segment *segment = segment_find(processor, origin, number);
    if (!segment) return NULL;

    if (segment->kind == SEGMENT_SHARED && end <= segment->size) return segment->words;
    if (segment->kind != SEGMENT_DATA) {
        sim_fault(processor, origin, "segment %" PRIu64 " can only be read", number);
        return NULL;
    }

    if (end > segment->capacity) {
        uint64_t capacity = MAX(end, segment->capacity + segment->capacity / 2);
        Word *words = realloc(segment->words, capacity * sizeof(Word));
        if (!words) {
            processor->diag->lacked_memory = true;
            sim_fault(processor, (HostCodePlace){.site = origin.site},
                      "out of memory for a stream of %" PRIu64 " words", end);
            return NULL;
        }
        segment->words = words;
        segment->capacity = capacity;
    }

    if (end > segment->size) memset(segment->words + segment->size, 0, (end - segment->size) * sizeof(Word));
    segment->size = MAX(segment->size, end);
    return segment->words;
}

static bool uses_segment(const ScoreboardEntry *entry, uint64_t number) {
    for (uint32_t i = 0; i < entry->uses.count; i++)
        if (entry->uses.items[i].space == SPACE_SEGMENT && entry->uses.items[i].which == number) return true;
    return entry->memory.segment == number;
}

void segment_label(Processor *processor, uint64_t number, uint64_t site) {
    Segment *segment = segment_find(processor, processor->origin, number);
    if (segment) segment->stream = &processor->stream_traffic[site];
}

bool segment_free(Processor *processor, uint64_t number) {
    Segment *segment = segment_find(processor, processor->origin, number);
    if (!segment) return false;
    if (segment->kind != SEGMENT_DATA)
        return sim_fault(processor, processor->origin, "segment %" PRIu64 " cannot be freed", number);

    for (uint32_t i = 0; i < processor->in_flight.count; i++) {
        const ScoreboardEntry *entry = &processor->slots[processor->in_flight.items[i]];
        if (uses_segment(entry, number))
            return sim_fault(processor, processor->origin, "segment %" PRIu64 " is freed while %s uses it", number,
                             entry_name(processor, entry));
    }

    free(segment->words);
    *segment = (Segment){0};
    LIST_PUSH(&processor->arena, processor->free_segments, (uint32_t)number);
    return true;
}

/* The width of a record decides which lane each word is in, so a buffer must be read with the width that it was
 * written with. */
bool srf_check_read(Processor *processor, const ScoreboardEntry *entry, StreamDescriptor buffer) {
    for (uint32_t at = buffer.address; at < buffer.address + buffer.words; at += processor->block) {
        uint32_t width = processor->block_widths[at / processor->block];
        if (width == buffer.width) continue;

        const char *name = entry_name(processor, entry);
        if (!width) return sim_fault(processor, entry->origin, "%s reads SRF word %u, which holds nothing", name, at);
        return sim_fault(processor, entry->origin,
                         "%s reads records of %u words at SRF word %u, which holds ones of %u", name, buffer.width, at,
                         width);
    }
    return true;
}

void srf_note_write(Processor *processor, StreamDescriptor buffer) {
    for (uint32_t at = buffer.address; at < buffer.address + buffer.words; at += processor->block)
        processor->block_widths[at / processor->block] = buffer.width;
}

uint64_t transfer_end(const ScoreboardEntry *entry) {
    const MemoryDescriptor *memory = &entry->memory;
    uint64_t words = entry->buffers.items[0].records * entry->buffers.items[0].width;
    if (!words) return memory->start;
    if (memory->mode == MEMORY_INDEXED) return memory->start + memory->records * memory->stride;

    uint64_t last = memory->skip + words - 1;
    uint64_t runs = last / memory->run;
    uint64_t end = runs * memory->stride + last % memory->run + 1;
    return memory->start + (runs ? MAX(end, (runs - 1) * memory->stride + memory->run) : end);
}

bool indices_check(Processor *processor, const ScoreboardEntry *entry, StreamDescriptor indices, uint64_t records) {
    if (!srf_check_read(processor, entry, indices)) return false;
    for (uint64_t i = 0; i < indices.records; i++) {
        int32_t index = (int32_t)processor->srf[indices.address + i];
        if (index < 0 || (uint64_t)index >= records)
            return sim_program_fault(processor, entry->origin, (HostFault){FAULT_INDEX, {index, (long long)records}});
    }

    processor->stats.srf_words += indices.records;
    return true;
}

/* A 64-bit number is two words. */
void add_words(WordType type, Word *target, const Word *added, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        if (word_type_is_wide(type)) {
            Bits sum =
                op_eval_bits(OP_ADD, type, bits_from_words(type, target + i), bits_from_words(type, added + i), 0);
            target[i] = (Word)sum;
            target[++i] = (Word)(sum >> 32);
        } else if (type == WORD_FLOAT16) {
            target[i] = (Word)floating_bits(type, floating_value(type, target[i]) + floating_value(type, added[i]));
        } else if (word_type_is_narrow(type)) {
            target[i] = word_narrowed(type, target[i] + added[i]);
        } else {
            target[i] = op_eval(OP_ADD, type, target[i], added[i], 0);
        }
    }
}

/* Copies from `source` to the SRF, or if `source` is null, from the SRF to `target`. */
static void move_words(const ScoreboardEntry *entry, const AddressPattern *pattern, Word *srf, const Word *source,
                       Word *target) {
    uint64_t left = pattern->words;
    for (PatternCursor run = pattern_first(pattern);; run = pattern_run(pattern, run.run_index + 1, 0)) {
        uint64_t count = MIN(left, run.left_in_run);
        if (source)
            memcpy(srf, source + run.address, count * sizeof(Word));
        else if (!pattern->adds)
            memcpy(target + run.address, srf, count * sizeof(Word));
        else
            add_words((WordType)entry->operands[4], target + run.address, srf, count);

        srf += pattern->indices ? entry->buffers.items[0].width : count;
        left -= count;
        if (!left) return;
    }
}

static void add_traffic(SiteTraffic *traffic, uint64_t loaded, uint64_t stored) {
    if (!traffic) return;
    traffic->loaded += loaded;
    traffic->stored += stored;
}

static void count_words(Processor *processor, const ScoreboardEntry *entry, uint64_t segment, uint64_t loaded,
                        uint64_t stored) {
    if (processor->segments.items[segment].kind == SEGMENT_MICROCODE) {
        processor->stats.microcode_words += loaded;
        return;
    }

    processor->stats.memory_words += loaded + stored;
    add_traffic(processor->segments.items[segment].stream, loaded, stored);
    if (entry->origin.site)
        add_traffic(&processor->traffic[entry->origin.site - processor->program->host->sites.items], loaded, stored);
}

bool addition_check(Processor *processor, const ScoreboardEntry *entry, uint64_t first, uint64_t words) {
    uint32_t width = entry->buffers.items[0].width;
    if (!words || first + words > width)
        return sim_fault(processor, entry->origin, "%s names %" PRIu64 " words from word %" PRIu64 " of a record of %u",
                         entry_name(processor, entry), words, first, width);
    if (word_type_is_wide((WordType)entry->operands[4]) && words % 2)
        return sim_fault(processor, entry->origin, "%s adds 64-bit numbers in an odd number of words",
                         entry_name(processor, entry));
    return true;
}

/* Narrows an indexed pattern, and the buffer's address, to the words of each record that are added. */
static bool choose_part(Processor *processor, const ScoreboardEntry *entry, AddressPattern *pattern, Word **srf) {
    StreamDescriptor data = entry->buffers.items[0];
    bool is_part = entry->op == STREAM_STORE_ADD_PART;
    uint64_t first = is_part ? entry->operands[5] : 0;
    uint64_t words = is_part ? entry->operands[6] : data.width;
    if (!addition_check(processor, entry, first, words)) return false;

    pattern->start += first;
    pattern->run = words;
    pattern->words = data.records * words;
    *srf += first;
    return true;
}

bool transfer_start(Processor *processor, ScoreboardEntry *entry) {
    const MemoryDescriptor *memory = &entry->memory;
    StreamDescriptor data = entry->buffers.items[0];
    AddressPattern pattern = {memory->start,
                              memory->stride,
                              memory->run,
                              memory->skip,
                              data.records * data.width,
                              .adds = entry->op == STREAM_STORE_ADD || entry->op == STREAM_STORE_ADD_PART};
    if (!pattern.words) return true;

    Word *srf = processor->srf + data.address;
    if (pattern.adds && !choose_part(processor, entry, &pattern, &srf)) return false;

    if (memory->mode == MEMORY_INDEXED) {
        if (!indices_check(processor, entry, entry->buffers.items[1], memory->records)) return false;
        pattern.indices = processor->srf + entry->buffers.items[1].address;
    }

    bool loads = entry->op == STREAM_LOAD || entry->op == STREAM_LOAD_INDEXED;
    uint64_t end = transfer_end(entry);
    const Word *source = loads ? segment_read(processor, entry->origin, memory->segment, end) : NULL;
    Word *target = loads ? NULL : segment_write(processor, entry->origin, memory->segment, end);
    if (!source && !(target && srf_check_read(processor, entry, data))) return false;

    move_words(entry, &pattern, srf, source, target);
    if (loads) srf_note_write(processor, data);

    count_words(processor, entry, memory->segment, loads || pattern.adds ? pattern.words : 0,
                loads ? 0 : pattern.words);
    if (processor->segments.items[memory->segment].kind != SEGMENT_MICROCODE)
        processor->stats.srf_words += pattern.words;

    /* The data has moved. The DRAM model now only decides when the transfer ends. */
    pattern.start += dram_segment_base(processor->dram, (uint32_t)memory->segment);
    dram_start(processor->dram, &pattern, processor->now, &entry->finish);
    return true;
}

bool word_access_start(Processor *processor, ScoreboardEntry *entry) {
    uint64_t segment = entry->operands[1];
    uint64_t address = entry->operands[2];
    bool reads = entry->op == STREAM_READ_WORD;
    const Word *source = reads ? segment_read(processor, entry->origin, segment, address + 1) : NULL;
    Word *target = reads ? NULL : segment_write(processor, entry->origin, segment, address + 1);
    if (!source && !target) return false;

    if (source) entry->answer = source[address];
    if (target) target[address] = (Word)entry->operands[3];
    count_words(processor, entry, segment, reads, !reads);
    return true;
}
