/* C's types as the language's. A `_Bool` is a `uint8`, and an `enum` is its integer type. */
#include "frontend/c/read/reader.h"
#include "frontend/limits.h"

CXType c_type_at(CReader *r, CXCursor cursor) { return r->clang->getCanonicalType(r->clang->getCursorType(cursor)); }

bool c_is_array_type(CXType type) {
    return type.kind == CXType_ConstantArray || type.kind == CXType_IncompleteArray ||
           type.kind == CXType_VariableArray;
}

bool c_points(CXType type) { return type.kind == CXType_Pointer || c_is_array_type(type); }

CXType c_pointee(CReader *r, CXType type) {
    return r->clang->getCanonicalType(type.kind == CXType_Pointer ? r->clang->getPointeeType(type)
                                                                  : r->clang->getArrayElementType(type));
}

static bool word_of(enum CXTypeKind kind, WordType *word) {
    static const struct {
        enum CXTypeKind kind;
        WordType word;
    } words[] = {{CXType_Bool, WORD_UINT8},       {CXType_Char_U, WORD_UINT8},   {CXType_UChar, WORD_UINT8},
                 {CXType_Char_S, WORD_INT8},      {CXType_SChar, WORD_INT8},     {CXType_UShort, WORD_UINT16},
                 {CXType_Short, WORD_INT16},      {CXType_UInt, WORD_UINT},      {CXType_Int, WORD_INT},
                 {CXType_ULong, WORD_UINT64},     {CXType_Long, WORD_INT64},     {CXType_Float, WORD_FLOAT},
                 {CXType_ULongLong, WORD_UINT64}, {CXType_LongLong, WORD_INT64}, {CXType_Double, WORD_DOUBLE}};

    for (uint32_t i = 0; i < COUNT_OF(words); i++) {
        *word = words[i].word;
        if (words[i].kind == kind) return true;
    }
    return false;
}

static const char *type_spelling(CReader *r, CXType type) { return c_string(r, r->clang->getTypeSpelling(type)); }

static bool names_record(const CReader *r, const char *name) {
    for (uint32_t i = 0; i < r->records.count; i++)
        if (strcmp(r->records.items[i].type->name, name) == 0) return true;
    return false;
}

/* Records are told apart by their names, so each gets its own. */
static const char *record_name(CReader *r, CXCursor declaration) {
    const char *name = c_spelling(r, declaration);
    if (!*name || strchr(name, ' ')) name = "Unnamed";

    while (names_record(r, name)) name = arena_format(r->arena, "%s_", name);
    return name;
}

static const Type *record_type(CReader *r, CXCursor at, CXType type) {
    CXCursor declaration = r->clang->getTypeDeclaration(type);
    for (uint32_t i = 0; i < r->records.count; i++)
        if (r->clang->equalCursors(r->records.items[i].declaration, declaration)) return r->records.items[i].type;

    const char *spelled = type_spelling(r, type);
    if (declaration.kind == CXCursor_UnionDecl) c_refuse(r, at, "'%s' is a union; use a struct", spelled);
    Cursors members = c_fields(r, type);
    if (!members.count) c_refuse(r, at, "'%s' has no fields that can be seen here; include its definition", spelled);

    Field *fields = ARENA_ARRAY(r->arena, Field, members.count);
    for (uint32_t i = 0; i < members.count; i++) {
        CXCursor member = members.items[i];
        fields[i].name = c_spelling(r, member);
        if (r->clang->Cursor_isBitField(member) || !*fields[i].name || strchr(fields[i].name, ' '))
            c_refuse(r, at, "'%s' has a bit-field or a field with no name; use plain fields", spelled);
        if (c_type_at(r, member).kind == CXType_Pointer)
            c_refuse(r, at, "'%s' holds the pointer '%s'; pass that as a parameter of its own", spelled,
                     fields[i].name);
        fields[i].type = c_type(r, at, c_type_at(r, member));
    }

    const Type *record = type_record(r->arena, record_name(r, declaration), fields, members.count);
    bool is_natural = record->bytes == r->clang->Type_getSizeOf(type);
    for (uint32_t i = 0; i < members.count; i++)
        is_natural &= 8LL * record->fields[i].byte_offset == r->clang->Cursor_getOffsetOfField(members.items[i]);
    if (!is_natural) c_refuse(r, at, "'%s' is packed or over-aligned; give it C's usual layout", spelled);

    LIST_PUSH(r->arena, r->records, (CKnownRecord){declaration, record});
    return record;
}

const Type *c_type(CReader *r, CXCursor at, CXType type) {
    type = r->clang->getCanonicalType(type);
    if (r->clang->isVolatileQualifiedType(type))
        c_refuse(r, at, "accesses to a '%s' could be reordered or merged; drop `volatile`", type_spelling(r, type));

    WordType word = WORD_INT;
    if (word_of(type.kind, &word)) return type_word(word);
    if (type.kind == CXType_Enum)
        return c_type(r, at, r->clang->getEnumDeclIntegerType(r->clang->getTypeDeclaration(type)));

    if (r->clang->Type_getSizeOf(type) > MAX_TYPE_WORDS)
        c_refuse(r, at, "'%s' is larger than the limit of %d bytes for a struct or a table; pass it as arrays",
                 type_spelling(r, type), MAX_TYPE_WORDS);
    if (type.kind == CXType_Record) return record_type(r, at, type);
    if (type.kind == CXType_ConstantArray && r->clang->getArraySize(type) > 0)
        return type_array(r->arena, c_type(r, at, c_pointee(r, type)), (uint32_t)r->clang->getArraySize(type));

    const char *advice = type.kind == CXType_Pointer ? "pass one flat array, and compute the subscripts"
                         : type.kind == CXType_Void  ? "give the pointer its real type"
                         : type.kind == CXType_IncompleteArray
                             ? "give a struct's last array a size, or pass it as a pointer of its own"
                         : type.kind == CXType_LongDouble ? "use double"
                         : type.kind == CXType_Complex    ? "use a struct of two numbers"
                                                       : "use integers, float, double, and structs and arrays of those";
    c_refuse(r, at, "data of type '%s' is outside the subset; %s", type_spelling(r, type), advice);
}

const CExpr *c_cast(CReader *r, CXCursor at, CXType type, const CExpr *value) {
    if (r->clang->getCanonicalType(type).kind == CXType_Bool) value = c_convert(r->arena, C_BOOL, value);
    return c_convert(r->arena, c_type(r, at, type), value);
}

const CExpr *c_promoted(CReader *r, const CExpr *value) {
    bool is_small = value->type->word == WORD_BOOL || word_type_is_narrow(value->type->word);
    return is_small ? c_convert(r->arena, C_INT, value) : value;
}
