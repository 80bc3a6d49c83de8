/* Calls a kernel that CMakeLists.txt has added to the build. */
#include <stdio.h>

#include "level.h"

int main(void) {
    const float samples[] = {1, -0.5F, 0.1F, 0};
    enum { COUNT = sizeof samples / sizeof *samples };
    float levels[COUNT];
    size_t given = 0;

    int status = meter_level(samples, COUNT, levels, COUNT, &given);
    if (status != STREAMC_OK) {
        fprintf(stderr, "meter_level failed with status %d\n", status);
        return 1;
    }

    for (size_t i = 0; i < given; i++) printf("%g is %.1f dB\n", samples[i], levels[i]);
    return 0;
}
