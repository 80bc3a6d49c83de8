/* Writes a static library in the format of System V and GNU `ar`: an index of symbols, and then one object.
 *
 * Dates and owners are zero, so the same source gives the same bytes.
 */
#include <ar.h>
#include <arpa/inet.h>

#include "backend/llvm/cpu/object.h"

static void write_member_header(const char *name, const char *mode, size_t size, FILE *out) {
    fprintf(out, "%-16s%-12d%-6d%-6d%-8s%-10zu" ARFMAG, name, 0, 0, 0, mode, size);
}

static void write_big_endian(size_t number, FILE *out) {
    uint32_t bytes = htonl((uint32_t)number);
    fwrite(&bytes, sizeof bytes, 1, out);
}

/* The index holds the number of symbols, the place of the member that defines each, and their names. */
static void write_index(const CInterface *interface, FILE *out) {
    uint32_t count = interface->symbols.count;
    size_t size = sizeof(uint32_t) * (1 + count);
    for (uint32_t i = 0; i < count; i++) size += strlen(interface->symbols.items[i]) + 1;
    size_t padded = size + size % 2;

    write_member_header("/", "0", padded, out);
    write_big_endian(count, out);
    for (uint32_t i = 0; i < count; i++) write_big_endian(SARMAG + sizeof(struct ar_hdr) + padded, out);
    for (uint32_t i = 0; i < count; i++) fprintf(out, "%s%c", interface->symbols.items[i], 0);
    if (padded > size) fputc(0, out);
}

void archive_write(const CInterface *interface, const char *object, size_t size, FILE *out) {
    fputs(ARMAG, out);
    write_index(interface, out);

    write_member_header("streamc.o/", "644", size, out);
    fwrite(object, 1, size, out);
    if (size % 2) fputc('\n', out);
}
