"""What `make install` and `make deb` ship, and that the manuals and the completion keep up with the options."""
import json
import os
import re
import unittest

from support import EXAMPLES, MACHINES, ROOT, SANITIZED, STREAMC, Case, main

COMMANDS = 'check run build report explore machine'.split()
PACKAGING = ROOT / 'packaging'


class Manuals(Case):
    def options(self, *command):
        return re.findall(r'^ +(?:-\w, )?(--[a-z-]+)', self.output(*command, '--help'), re.MULTILINE)

    def choices(self):
        lines = re.findall(r'(--[a-z-]+) .*:\n +(.*)', self.output('--help'))
        return {option: re.split(', | or ', words) for option, words in lines}

    def assert_names_everything(self, text):
        # The passes have their own page.
        words = COMMANDS + self.options() + sum((self.choices() | {'--pass': []}).values(), [])
        self.assertGreater(len(words), 50)
        self.assertEqual(set(words) - set(re.findall(r'[\w-]+', text)), set())

    def test_docs(self):
        self.assert_names_everything((ROOT / 'docs/commands.md').read_text())

    def test_man_page(self):
        done = self.command('groff', '-man', '-ww', '-Tascii', '-P-cbou', '-rHY=0', '-rLL=999n', PACKAGING / 'streamc.1')
        self.assertEqual(done.stderr, '')
        self.assert_names_everything(done.stdout)

    def complete(self, *words):
        script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _streamc "$1" "${@: -1}" "${@: -2:1}"; echo ${COMPREPLY[@]}'
        return self.command('bash', '-c', script, PACKAGING / 'streamc.bash', STREAMC, *words).stdout.split()

    def test_completion(self):
        self.assertEqual(self.complete(''), COMMANDS)
        self.assertEqual(self.complete('--'), self.options())
        self.assertEqual(self.complete('run', 'k.kc', '--st'), ['--stats'])
        self.assertEqual(self.complete('build', 'k.kc', '--st'), [])
        self.assertEqual(self.complete('build', '--emit', ''), self.choices()['--emit'])
        self.assertEqual(self.complete('run', '--on', '=', 'si'), ['sim'])
        self.assertEqual(self.complete('run', '--machine', ''), MACHINES)

    def test_grammar_knows_every_keyword(self):
        patterns = json.loads((PACKAGING / 'editor/kc.tmLanguage.json').read_text())['patterns']
        patterns = [re.compile(rule['match']) for rule in patterns if 'match' in rule]
        keywords = '''kernel program record const import loop unroll if else while do for break continue return true
            false void bool int uint float half2 uhalf2 byte4 ubyte4 istream ostream stream bitcast'''.split()
        for word in keywords + ['0x1Fu', '.5e-3f', '"text"', '// note']:
            self.assertTrue(any(pattern.fullmatch(word) for pattern in patterns), word)
        self.assertFalse(any(pattern.search('integer_2') for pattern in patterns))
        # The table of hints, which comes last, is the library's own.
        table = (ROOT / 'frontend/check/built_in.c').read_text().partition(' hints[] =')[0]
        built_ins = re.findall(r'^    \{"(\w+)", ', table, re.MULTILINE)
        self.assertGreater(len(built_ins), 40)
        for name in built_ins:
            self.assertTrue(any(pattern.match(f'{name}(') for pattern in patterns), name)
            self.assertRegex((ROOT / 'docs/language.md').read_text(), rf'`{name}\(')

    def test_the_editor_package_has_the_version(self):
        version = json.loads((PACKAGING / 'editor/package.json').read_text())['version']
        self.assertEqual(self.output('--version'), f'streamc {version}\n')


@unittest.skipIf(SANITIZED, 'packages hold the plain build')
class Packages(Case):
    def make(self, *words):
        build = os.path.relpath(STREAMC.parent, ROOT)
        self.command('make', '-C', ROOT, f'BUILD={build}', *(f'--old-file={build}/{name}' for name in ('streamc', 'streamc.o')), *words)

    def assert_works(self, prefix, libdir='lib'):
        saxpy = prefix / 'share/doc/streamc/examples/saxpy.kc'
        self.assertEqual(saxpy.read_text(), (EXAMPLES / 'saxpy.kc').read_text())
        self.assertEqual(self.command(prefix / 'bin/streamc', 'run', saxpy, 'a=2', 'x=3', 'y=1').stdout, '7\n')
        self.assertTrue(os.access(saxpy.with_name('run'), os.X_OK))
        self.assertTrue((prefix / libdir / 'libstreamc.so').exists())
        self.assertIn(f'/{libdir} -lstreamc-svm', (prefix / libdir / 'pkgconfig/streamc-svm.pc').read_text())
        self.assertIn(f'/{libdir}/libstreamc.so.0', (prefix / 'lib/cmake/streamc/streamcConfig.cmake').read_text())
        for name in 'bash-completion/completions/streamc', 'streamc/editor/kc.tmLanguage.json', 'man/man1':
            self.assertTrue((prefix / 'share' / name).exists(), name)

    def test_install(self):
        self.make('install', f'DESTDIR={self.folder}/a stage', 'PREFIX=/opt/streamc')
        self.assert_works(self.folder / 'a stage/opt/streamc')

    def test_the_example_links_with_each_installed_library(self):
        self.make('install-library', f'PREFIX={self.folder}/usr')
        names = self.command('nm', '-D', '--defined-only', '-j', 'usr/lib/libstreamc.so').stdout.split()
        self.assertEqual(self.command('nm', '-g', '--defined-only', '-j', 'usr/lib/libstreamc.a').stdout.split(), names)
        self.assertCountEqual(names, set(re.findall(r'\b(streamc_\w+)\(', self.read('usr/include/streamc.h'))))
        self.command('g++', '-Wall', '-Wextra', '-Wpedantic', '-Werror', '-fsyntax-only', '-x', 'c++', 'usr/include/streamc.h')

        for package in 'streamc', 'streamc-static':
            flags = self.command('pkg-config', '--cflags', '--libs', package, env={'PKG_CONFIG_PATH': 'usr/lib/pkgconfig'})
            self.command('cc', EXAMPLES / 'library/main.c', '-o', 'main', *flags.stdout.split())
            needs = self.command('readelf', '-d', 'main').stdout
            self.assertEqual('[libstreamc.so.0]' in needs, package == 'streamc')

            done = self.command('./main', env={'LD_LIBRARY_PATH': 'usr/lib'})
            self.assertEqual(done.stderr, '')
            self.assertIn('native: 3 of 8 are loud: 0.75 -0.9 0.6\n', done.stdout)
            self.assertRegex(done.stdout, r'sim: 3 of 8 are loud: 0.75 -0.9 0.6\n.* \d+ cycles')

    def test_a_tilde_that_the_shell_has_left_is_the_home_folder(self):
        self.make('install-svm', 'PREFIX=~/.local', f'HOME={self.folder}')
        self.assertIn(f'{self.folder}/.local', self.read('.local/lib/pkgconfig/streamc-svm.pc'))

    def test_deb(self):
        self.make('install', f'DESTDIR={self.folder}/work/debian/streamc', 'PREFIX=/usr', 'LIBDIR=lib/multiarch')
        self.command('sh', PACKAGING / 'deb.sh', 'work', '1.2.3', '.', env={'DPKG_DEB_COMPRESSOR_TYPE': 'none'})
        package, = self.folder.glob('streamc_1.2.3_*.deb')
        depends = self.command('dpkg-deb', '--field', package, 'Depends').stdout
        for name in 'libc6', 'libpng16-16', 'libsndfile1', 'libyaml-0-2', 'binutils':
            self.assertIn(name, depends)
        self.command('dpkg-deb', '--extract', package, 'unpacked')
        self.assert_works(self.folder / 'unpacked/usr', 'lib/multiarch')

        self.assertIn('libclang1-19', self.command('dpkg-deb', '--field', package, 'Recommends').stdout)
        self.assertEqual(self.command('dpkg-deb', '--info', package, 'shlibs').stdout, 'libstreamc 0 streamc (>= 1.2.3)\n')
        self.command('gzip', '-d', 'unpacked/usr/share/doc/streamc/changelog.gz')
        done = self.command('dpkg-parsechangelog', '-l', 'unpacked/usr/share/doc/streamc/changelog', '-S', 'Version')
        self.assertEqual((done.stdout, done.stderr), ('1.2.3\n', ''))


if __name__ == '__main__':
    main()
