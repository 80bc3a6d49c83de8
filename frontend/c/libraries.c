/* Loads libclang and isl. */
#include "frontend/c/libraries.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* `function` is the address of a pointer to a function. */
static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address;
}

static bool lacks(const char *package, Diagnostics *diag) {
    return diag_error(diag, NOWHERE, "reading C needs Debian's package %s: %s", package, dlerror());
}

static bool find_clang(void *library, ClangLibrary *clang) {
#define X(name) &&find(library, "clang_" #name, (void *)&clang->name)
    return library CLANG_FUNCTIONS(X);
#undef X
}

static bool find_isl(void *library, IslLibrary *isl) {
#define X(name) &&find(library, "isl_" #name, (void *)&isl->name)
    return library ISL_FUNCTIONS(X);
#undef X
}

/* A shared LLVM has another build of isl inside, whose functions this one must not call for its own. So it then gets
 * a namespace, of which a process has few. `RTLD_DEEPBIND` would do, but a sanitizer ends any process that uses that.
 */
static void *open_isl(void) {
    static const char name[] = "libisl.so.23";
    static void *_Atomic isolated;
    if (!dlsym(RTLD_DEFAULT, "isl_ctx_alloc")) return dlopen(name, RTLD_LAZY | RTLD_LOCAL);

    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!isolated) isolated = dlmopen(LM_ID_NEWLM, name, RTLD_LAZY);
    pthread_mutex_unlock(&lock);
    return isolated;
}

bool c_load_libraries(ClangLibrary *clang, IslLibrary *isl, Diagnostics *diag) {
    if (!find_clang(dlopen("libclang-19.so.19", RTLD_LAZY | RTLD_LOCAL), clang)) return lacks("libclang1-19", diag);
    return find_isl(open_isl(), isl) || lacks("libisl23", diag);
}
