# A library of kernels, and a program that calls it. With streamc installed:
#
#     cmake -S . -B build       # add -DCMAKE_PREFIX_PATH=... for a PREFIX of your own
#     cmake --build build && build/meter

cmake_minimum_required(VERSION 3.20)
project(meter LANGUAGES C)

find_package(streamc 0.1 REQUIRED)

# The object has code for several CPUs. It is built again when level.kc changes, or units.kc, which that imports.
add_library(levels STATIC)
streamc_target_sources(levels PUBLIC kernels/level.kc PREFIX meter_ DEFINES FLOOR_DB=-60.0)

add_executable(meter main.c)
target_link_libraries(meter PRIVATE levels)
