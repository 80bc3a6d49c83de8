/* Classes structs as the two ABIs do. */
#include "backend/llvm/cpu/c_abi.h"

enum {
    EIGHTBYTE = 8,
    MOST_BYTES_IN_REGISTERS = 16,
    MOST_FLOAT_MEMBERS = 4,
    X86_INTEGER_REGISTERS = 6,
    X86_FLOAT_REGISTERS = 8
};

static LLVMTypeRef scalar_type(Emitter *e, WordType word) {
    return word == WORD_FLOAT ? ll_float(e) : word == WORD_DOUBLE ? ll_double(e) : ll_int(e, 8 * word_type_bytes(word));
}

static uint32_t eightbytes(const Type *type) { return (type->bytes + EIGHTBYTE - 1) / EIGHTBYTE; }

/* Each eight bytes go in a float register if they hold nothing else, and otherwise in an integer one. */
static LLVMTypeRef x86_registers(Emitter *e, const Type *type, AbiRegisters *taken) {
    if (type->bytes > MOST_BYTES_IN_REGISTERS) return NULL;

    LLVMTypeRef parts[] = {ll_double(e), ll_double(e)};
    for (uint32_t w = 0; w < type->words; w++) {
        WordPlace place = type_locate(type, w);
        if (!word_type_is_floating(place.type)) parts[place.byte_offset / EIGHTBYTE] = ll_int(e, 64);
    }

    for (uint32_t k = 0; k < eightbytes(type); k++)
        *(parts[k] == ll_double(e) ? &taken->floats : &taken->integers) += 1;
    return LLVMStructTypeInContext(e->context, parts, eightbytes(type), false);
}

/* Up to four floats of one type go in as many registers, and any other small struct in integer ones. */
static LLVMTypeRef aarch64_registers(Emitter *e, const Type *type) {
    WordType first = type_word_at(type, 0);
    uint32_t members = type->bytes / word_type_bytes(first);
    bool is_homogeneous = word_type_is_floating(first) && members <= MOST_FLOAT_MEMBERS;
    for (uint32_t w = 0; w < type->words && is_homogeneous; w++) is_homogeneous = type_word_at(type, w) == first;

    if (is_homogeneous) return LLVMArrayType2(scalar_type(e, first), members);
    return type->bytes <= MOST_BYTES_IN_REGISTERS ? LLVMArrayType2(ll_int(e, 64), eightbytes(type)) : NULL;
}

AbiPassing abi_parameter(Emitter *e, AbiRegisters *used, const Type *type) {
    if (!type || type->kind == TYPE_WORD) {
        *(type && word_type_is_floating(type->word) ? &used->floats : &used->integers) += 1;
        return (AbiPassing){type ? scalar_type(e, type->word) : ll_pointer(e), NULL};
    }
    if (used->is_aarch64) return (AbiPassing){aarch64_registers(e, type), NULL};

    /* A struct goes in registers only if all of it fits. */
    AbiRegisters with = *used;
    LLVMTypeRef direct = x86_registers(e, type, &with);
    bool lacks_integers = with.integers > used->integers && with.integers > X86_INTEGER_REGISTERS;
    bool lacks_floats = with.floats > used->floats && with.floats > X86_FLOAT_REGISTERS;
    if (!direct || lacks_integers || lacks_floats) return (AbiPassing){NULL, "byval"};
    *used = with;
    return (AbiPassing){direct, NULL};
}

AbiPassing abi_result(Emitter *e, AbiRegisters *used, const Type *type) {
    if (type->kind == TYPE_WORD)
        return (AbiPassing){scalar_type(e, type->word), !type->has_narrow                 ? NULL
                                                        : word_type_is_signed(type->word) ? "signext"
                                                                                          : "zeroext"};

    LLVMTypeRef direct = used->is_aarch64 ? aarch64_registers(e, type) : x86_registers(e, type, &(AbiRegisters){0});
    used->integers += !direct;
    return (AbiPassing){direct, direct ? NULL : "sret"};
}

void abi_mark(Emitter *e, Ref function, uint32_t index, AbiPassing passing, const Type *type) {
    if (!passing.attribute) return;

    unsigned kind = LLVMGetEnumAttributeKindForName(passing.attribute, strlen(passing.attribute));
    LLVMTypeRef memory = LLVMArrayType2(ll_int(e, 64), eightbytes(type));
    LLVMAddAttributeAtIndex(function, index,
                            passing.direct ? LLVMCreateEnumAttribute(e->context, kind, 0)
                                           : LLVMCreateTypeAttribute(e->context, kind, memory));
}
