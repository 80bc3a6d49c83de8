/* A function's prototype, spelled so that it needs none of the file's own headers, and suits C++ too. */
#include "frontend/c/read/reader.h"

/* A struct with a tag can be declared. One with only a `typedef` must have been by whoever includes the header. */
static const char *base_text(CReader *r, PointerEntry *prototype, CXType type, bool is_pointed_to) {
    const char *qualifier = r->clang->isConstQualifiedType(type) && is_pointed_to ? "const " : "";
    if (type.kind == CXType_Enum) type = r->clang->getEnumDeclIntegerType(r->clang->getTypeDeclaration(type));
    const char *text =
        c_string(r, r->clang->getTypeSpelling(r->clang->getUnqualifiedType(r->clang->getCanonicalType(type))));

    if (type.kind == CXType_Bool) text = "bool";
    if (type.kind == CXType_Record && strncmp(text, "struct ", strlen("struct ")) == 0 && !strchr(text, '('))
        LIST_PUSH(r->arena, prototype->structs, text);
    else if (type.kind == CXType_Record && is_pointed_to)
        text = "void";
    return arena_format(r->arena, "%s%s", qualifier, text);
}

static const char *parameter_text(CReader *r, PointerEntry *prototype, CXCursor parameter) {
    CXType type = c_type_at(r, parameter);

    /* The name may be a keyword of C++, or a macro of whoever includes the header. */
    const char *name = arena_format(r->arena, "/* %s */", c_spelling(r, parameter));
    if (!c_points(type)) return arena_format(r->arena, "%s %s", base_text(r, prototype, type, false), name);

    /* An array's qualifiers are those of its elements, but clang keeps them on the array. */
    const char *sizes = "";
    bool is_const = c_is_array_type(type) && r->clang->isConstQualifiedType(type);
    bool varies = false;
    for (type = c_pointee(r, type); c_is_array_type(type); type = c_pointee(r, type)) {
        is_const |= r->clang->isConstQualifiedType(type);
        varies |= type.kind != CXType_ConstantArray;
        sizes = arena_format(r->arena, "%s[%lld]", sizes, r->clang->getArraySize(type));
    }

    const char *base = base_text(r, prototype, type, true);
    const char *qualifier = is_const && !r->clang->isConstQualifiedType(type) ? "const " : "";
    if (varies || strcmp(base, "void") == 0 || strcmp(base, "const void") == 0)
        return arena_format(r->arena, "%svoid * %s", is_const || r->clang->isConstQualifiedType(type) ? "const " : "",
                            name);
    return arena_format(r->arena, *sizes ? "%s%s (* %s)%s" : "%s%s * %s%s", qualifier, base, name, sizes);
}

PointerEntry c_read_prototype(CReader *r, CXCursor definition) {
    PointerEntry prototype = {.name = c_spelling(r, definition)};
    prototype.result =
        base_text(r, &prototype, r->clang->getCanonicalType(r->clang->getCursorResultType(definition)), false);

    TextList parameters = {0};
    for (int i = 0; i < r->clang->Cursor_getNumArguments(definition); i++)
        LIST_PUSH(r->arena, parameters,
                  parameter_text(r, &prototype, r->clang->Cursor_getArgument(definition, (unsigned)i)));
    prototype.parameters = parameters.count ? text_join(r->arena, parameters, ", ") : "void";
    return prototype;
}
