"""find_package(streamc), from an installed copy that has since been moved to a folder with a space in its name."""
import os
import pathlib
import platform
import re
import shutil
import subprocess
import tempfile
import unittest

from support import ROOT, SANITIZED, STREAMC, Case, main

GENERATORS = ['Unix Makefiles', 'Ninja']
START = 'cmake_minimum_required(VERSION 3.20)\nproject(trial LANGUAGES %s)\nfind_package(streamc REQUIRED)\n'
# Without streams, an entry needs little of the runtime, and is quick to build.
ADDER = 'const int N = %d;\nkernel %s(int a, int& r) { r = a + N + LANES; }\n'

KINDS_OF_TARGET = START % 'C CXX' + '''
set(STREAMC_CPU native)

add_library(fixed STATIC)
streamc_target_sources(fixed PUBLIC a/add.kc "b c/add.kc")
streamc_target_sources(fixed PUBLIC a/add.kc HEADER again.h PREFIX again_ LANES 2 DEFINES N=64>>1 "$<$<CONFIG:Odd>:N=0>")

add_library(shared SHARED)
add_subdirectory(sub)

add_library(objects OBJECT)
streamc_target_sources(objects PUBLIC ../outside.stream BLOCKS OPTIONS --threads 1 DEFINES "$<1:N=4>")

add_executable(main main.cpp)
target_link_libraries(main fixed shared objects)
streamc_target_sources(main a/add.kc NO_HEADER PREFIX own_)

add_library(unsure OBJECT EXCLUDE_FROM_ALL unsure.c)
target_link_libraries(unsure fixed)

install(TARGETS fixed shared objects EXPORT all)
install(EXPORT all DESTINATION lib/cmake/trial)
get_target_property(headers shared STREAMC_HEADERS)
install(FILES ${headers} TYPE INCLUDE)
'''

CALLER = '''#include <iostream>
#include "a/add.h"
#include "b c/add.h"
#include "again.h"
#include "inner.h"
#include "outside.h"
extern "C" int own_first(int32_t, int32_t *);
int main() {
    outside_close(outside_open());
    for (auto entry : {first, second, again_first, inner, outside, own_first}) {
        int32_t r = 0;
        entry(100, &r);
        std::cout << r << ' ';
    }
}
'''


@unittest.skipIf(SANITIZED or STREAMC.parent.name == 'coverage', 'packages hold the plain build')
class Installed(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix='streamc-')
        cls.addClassCleanup(folder.cleanup)
        build = os.path.relpath(STREAMC.parent, ROOT)
        subprocess.run(['make', '-s', '-C', ROOT, f'BUILD={build}', f'--old-file={build}/streamc', f'--old-file={build}/streamc.o',
                        'install', f'PREFIX={folder.name}/first'], check=True)
        cls.prefix = pathlib.Path(folder.name, 'first').rename(f'{folder.name}/moved here')

    def configure(self, source, build, *options, generator='Ninja', status=0):
        done = self.command('cmake', '-S', source, '-B', build, '-G', generator, f'-DCMAKE_PREFIX_PATH={self.prefix}', *options, status=status)
        self.assertNotIn('Warning', done.stderr)
        return done

    def build(self, folder):
        """Gives the names of what streamc has built."""
        done = self.command('cmake', '--build', folder, '-j2')
        self.assertEqual(done.stderr, '')
        return sorted(re.findall(r'Building streamc \w+ .*/(.*)', done.stdout))

    def test_the_example_follows_its_imports(self):
        for generator, options in zip(GENERATORS, ([], ['-DSTREAMC_CPU=native'])):
            with self.subTest(generator):
                source, build = f'with={generator} source', f'{generator} 100%'
                shutil.copytree(self.prefix / 'share/doc/streamc/examples/cmake', self.folder / source)
                self.configure(source, build, *options, generator=generator)
                self.assertEqual(self.build(build), ['level.h', 'level.h.o'])
                self.assertEqual(self.command(f'{build}/meter').stdout, '1 is 0.0 dB\n-0.5 is -6.0 dB\n0.1 is -20.0 dB\n0 is -60.0 dB\n')
                if platform.machine() == 'x86_64':
                    self.assertEqual('entry.meter_level.x86-64-v3' in self.command('nm', f'{build}/meter').stdout, not options)

                self.configure(source, build, generator=generator)
                self.assertEqual(self.build(build), [])

                self.write(f'{source}/kernels/units.kc', self.read(f'{source}/kernels/units.kc').replace('20.0 *', '10.0 *'))
                self.assertEqual(self.build(build), ['level.h', 'level.h.o'])
                self.assertIn('0.1 is -10.0 dB', self.command(f'{build}/meter').stdout)

                # An import that has gone is no longer asked for.
                (self.folder / source / 'kernels/units.kc').unlink()
                self.write(f'{source}/kernels/level.kc', 'const float FLOOR_DB = 0; kernel level(istream<float> x, ostream<float> y) {}')
                self.assertIn('level.h.o', self.build(build))

    def test_every_kind_of_target(self):
        for name, number, entry in ('p/a/add.kc', 1, 'first'), ('p/b c/add.kc', 2, 'second'), ('outside.stream', 0, 'outside'):
            self.write(name, ADDER % (number, entry))
        self.write('p/sub/inner.in', ADDER % (3, 'inner'))
        self.write('p/sub/CMakeLists.txt', '''find_package(streamc REQUIRED)
            add_custom_command(OUTPUT inner.kc COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/inner.in inner.kc VERBATIM)
            streamc_target_sources(shared PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/inner.kc)''')
        self.write('p/CMakeLists.txt', KINDS_OF_TARGET)
        self.write('p/main.cpp', CALLER)
        self.write('p/unsure.c', '#include "add.h"\n')

        for generator in GENERATORS:
            with self.subTest(generator):
                self.configure('p', generator, generator=generator)
                self.assertEqual(len(self.build(generator)), 11)
                self.assertEqual(self.command(f'{generator}/main').stdout, '109 110 134 111 112 109 ')
                self.assertEqual(self.build(generator), [])

                done = self.command('cmake', '--build', generator, '--target', 'unsure', status=None)
                self.assertIn('several sources give add.h', done.stdout + done.stderr)

        self.command('cmake', '--install', 'Ninja', '--prefix', 'installed')
        self.assertIn('int inner(', self.read('installed/include/inner.h'))
        self.assertNotIn(str(self.folder), self.read('installed/lib/cmake/trial/all.cmake'))

    def test_a_source_in_c_follows_its_includes(self):
        self.write('my headers/step.h', '#define STEP 2\n')
        self.write('add.c', '#include "step.h"\nint add(int a) { return a + STEP + MORE; }\n')
        self.write('main.c', '#include "add.h"\nint main(void) { return add(1); }\n')
        self.write('CMakeLists.txt', START % 'C' + '''add_executable(main main.c)
            streamc_target_sources(main add.c CPU native INCLUDE_DIRECTORIES "my headers" DEFINES MORE=4)''')
        self.configure('.', 'build')
        self.build('build')
        self.command('build/main', status=7)

        self.write('my headers/step.h', '#define STEP 3\n')
        self.assertEqual(self.build('build'), ['add.h', 'add.h.o'])
        self.command('build/main', status=8)

    def test_a_source_in_c_has_the_layouts_of_its_target(self):
        self.write('include/item.h', 'typedef struct { char name[LONGEST]; int tag; } Item;\nint last(int n, const Item *x);\n')
        self.write('item.c', '#include <item.h>\nint last(int n, const Item *x) { return x[n - 1].tag + MORE + sizeof TEXT; }\n')
        self.write('main.c', '#include <item.h>\nint main(void) { return last(2, (Item[]){{.tag = 10}, {.tag = 20}}); }\n')
        self.write('CMakeLists.txt', START % 'C' + '''add_compile_definitions(MORE=100)
            add_library(items INTERFACE)
            target_include_directories(items INTERFACE include)
            target_compile_definitions(items INTERFACE LONGEST=9 $<$<COMPILE_LANGUAGE:CXX>:LONGEST=1>)
            add_executable(main main.c)
            streamc_target_sources(main item.c HEADER made.h CPU native DEFINES MORE=1)
            target_compile_definitions(main PRIVATE "TEXT=(char[]){1, 2}" UNUSED="a b")
            target_link_libraries(main items)''')
        for generator in GENERATORS:
            with self.subTest(generator):
                self.configure('.', generator, generator=generator)
                self.build(generator)
                self.command(f'{generator}/main', status=23)

    def test_the_libraries(self):
        self.write('CMakeLists.txt', START % 'C' + '''
            foreach(library streamc static)
                add_executable(with_${library} "${EXAMPLES}/library/main.c")
                target_link_libraries(with_${library} streamc::${library})
            endforeach()
            add_executable(with_svm "${EXAMPLES}/svm/column_sums.c")
            target_link_libraries(with_svm streamc::svm)
            add_executable(with_model with_model.c)
            target_link_libraries(with_model streamc::svm_model)''')
        self.write('with_model.c', '''#include <streamc/svm_model.h>
            int main(void) { svm_Model m; return svm_modelOpen(&m, "none.uc", NULL) != SVM_FILE || puts(m.message) < 0; }''')
        self.configure('.', 'build', f'-DEXAMPLES={self.prefix}/share/doc/streamc/examples', '-DCMAKE_EXE_LINKER_FLAGS=-s')
        self.build('build')

        for name in 'with_streamc', 'with_static':
            self.assertIn('native: 3 of 8 are loud', self.command(f'build/{name}').stdout)
            self.assertEqual('[libstreamc.so.0]' in self.command('readelf', '-d', f'build/{name}').stdout, name == 'with_streamc')
        self.assertTrue(self.command('build/with_svm').stdout)
        self.assertIn('cannot read none.uc', self.command('build/with_model').stdout)

    def test_a_project_for_aarch64_with_code_for_a_gpu(self):
        self.write('k.kc', ADDER % (1, 'k'))
        self.write('CMakeLists.txt', START % 'C' + '''add_library(k SHARED)
            streamc_target_sources(k k.kc)
            streamc_target_sources(k k.kc ON gpu PREFIX gpu_ HEADER gpu.h)''')
        self.configure('.', 'build', '-DCMAKE_SYSTEM_NAME=Linux', '-DCMAKE_SYSTEM_PROCESSOR=aarch64',
                       '-DCMAKE_C_COMPILER=clang-19', '-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu')
        self.build('build')
        found = self.command('readelf', '-h', '--dyn-syms', 'build/libk.so').stdout
        for wanted in 'AArch64', ' k\n', ' gpu_k\n', ' dlopen@':
            self.assertIn(wanted, found)

    def test_versions(self):
        version = self.output('--version').split()[1]
        major, minor, patch = map(int, version.split('.'))
        asked = {f'{major}': 1, f'{major}.{minor}': 1, f'{version} EXACT': 1, f'0.0...{version}': 1, f'0.0...<{version}': 0,
                 '0.0': 0, f'{major}.{minor}.{patch + 1}': 0, f'{major + 1}': 0}
        self.write('CMakeLists.txt', 'cmake_minimum_required(VERSION 3.20)\nproject(trial NONE)\n' + ''.join(
            f'find_package(streamc {request} QUIET NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)\nmessage("${{streamc_FOUND}}")\n'
            for request in asked))
        self.assertEqual(dict(zip(asked, map(int, self.configure('.', 'build').stderr.split()))), asked)

    def test_refusals(self):
        for call, saying in [('absent k.kc', 'absent is not an executable or a library'), ('k CPU portable k.kc', 'no source is named'),
                             ('k k.kc PREFIX', 'PREFIX needs a value'), ('k k.kc j.kc HEADER k.h', 'HEADER is for one source'),
                             ('k k.kc HEADER ../k.h', 'HEADER is the name to include'), ('k k.kc k.kc', 'has a source for k.h already')]:
            self.write('CMakeLists.txt', START % 'NONE' + f'add_library(k STATIC)\nstreamc_target_sources({call})')
            self.assertIn(saying, ' '.join(self.configure('.', 'build', status=1).stderr.split()))


if __name__ == '__main__':
    main()
