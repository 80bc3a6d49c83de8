/* libclang and isl, which are loaded when the first C file is, so that nothing else needs them. */
#ifndef STREAMC_FRONTEND_C_LIBRARIES_H
#define STREAMC_FRONTEND_C_LIBRARIES_H

#include <clang-c/Index.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>

#include "ir/support/diag.h"

// clang-format off
#define CLANG_FUNCTIONS(X) \
    X(createIndex) X(disposeIndex) X(toggleCrashRecovery) X(parseTranslationUnit2) X(disposeTranslationUnit) \
    X(getCString) X(disposeString) X(getNumDiagnostics) X(getDiagnostic) X(disposeDiagnostic) X(getDiagnosticSeverity) \
    X(getDiagnosticLocation) X(getDiagnosticSpelling) X(getInclusions) X(getFileName) X(getFileContents) \
    X(File_isEqual) X(getLocationForOffset) X(getExpansionLocation) X(getSpellingLocation) \
    X(Location_isInSystemHeader) X(getRangeStart) X(getRangeEnd) X(getRange) X(tokenize) X(disposeTokens) \
    X(getTokenLocation) X(getTranslationUnitCursor) X(visitChildren) X(getCursorSpelling) X(getCursorKindSpelling) \
    X(getCursorLocation) X(getCursorExtent) X(getCursorType) X(getCursorReferenced) X(getCursorDefinition) \
    X(getCanonicalCursor) X(isCursorDefinition) X(equalCursors) X(Cursor_isNull) X(isExpression) X(getCursorLinkage) \
    X(getCursorResultType) X(Cursor_getNumArguments) X(Cursor_getArgument) X(Cursor_isVariadic) \
    X(Cursor_getVarDeclInitializer) X(Cursor_hasVarDeclGlobalStorage) X(Cursor_isBitField) \
    X(Cursor_getOffsetOfField) X(Cursor_isAnonymous) X(getCursorUnaryOperatorKind) X(getCursorBinaryOperatorKind) \
    X(getEnumConstantDeclValue) X(getEnumDeclIntegerType) X(Cursor_Evaluate) X(EvalResult_getKind) \
    X(EvalResult_getAsLongLong) X(EvalResult_getAsDouble) X(EvalResult_dispose) X(getCanonicalType) \
    X(getTypeSpelling) X(getTypeDeclaration) X(getPointeeType) X(getArrayElementType) X(getArraySize) \
    X(isConstQualifiedType) X(isVolatileQualifiedType) X(Type_getSizeOf) X(Type_visitFields) \
    X(Cursor_isFunctionInlined) X(getUnqualifiedType) X(getArgType) X(Cursor_hasVarDeclExternalStorage)

#define ISL_FUNCTIONS(X) \
    X(ctx_alloc) X(ctx_free) X(ctx_set_max_operations) X(ctx_reset_operations) X(options_set_on_error) X(mat_alloc) \
    X(mat_set_element_si) X(space_set_alloc) X(basic_set_from_constraint_matrices) X(basic_set_is_empty) \
    X(basic_set_free)
// clang-format on

/* Each function has its own name without the library's prefix. */
typedef struct {
#define X(name) __typeof__(clang_##name) *name;
    CLANG_FUNCTIONS(X)
#undef X
} ClangLibrary;

typedef struct {
#define X(name) __typeof__(isl_##name) *name;
    ISL_FUNCTIONS(X)
#undef X
} IslLibrary;

/* The libraries stay loaded. False, with an error that names the package, if one is missing. */
bool c_load_libraries(ClangLibrary *clang, IslLibrary *isl, Diagnostics *diag);

#endif
