"""Corners of C whose arguments a random caller would not think of. Each function is called as the C compiler's and as streamc's."""
from support import main
from test_c_objects import ObjectCase

# Each is a function f, and its arguments. It may use the arrays x and y, and what it leaves in y is compared.
PRAGMAS = {
    'array_reduction': ('''void f(int n, const int *x, int *y) {
        #pragma omp parallel for reduction(+: y[:8])
        for (int i = 0; i < n; i++) y[x[i] % 3]++; }''', '8, x, y'),
    'large_private_array': ('''void f(int n, const int *x, int *y) { int t[100];
        #pragma omp parallel for private(t)
        for (int i = 0; i < n; i++) {
            for (int k = 0; k < 100; k++) t[k] = x[i] + k;
            for (int k = 0; k < 100; k++) y[i] += t[99 - k]; } }''', '8, x, y'),
    'atomic_in_a_callee': ('''static void bump(int *p) {
        #pragma omp atomic
        *p += 1; }
        void f(int n, const int *x, int *y) {
        #pragma omp parallel for
        for (int i = 0; i < n; i++) bump(&y[x[i] % 3]); }''', '8, x, y'),
    'if_clause': ('''void f(int n, int d, int *y) {
        #pragma omp simd if(d >= n)
        for (int i = 0; i < n; i++) y[i + d] = y[i] + 1; }''', '7, 1, y'),
}
ARRAYS = {
    'constant_row': ('''static const int W = 2;
        void f(int n, int a[n][W]) { for (int i = 0; i < n; i++) for (int j = 0; j < W; j++) a[i][j] = 10 * i + j; }''', '4, (void *)y'),
    'constant_length': ('void f(int k, int *y) { const int N = 4; int t[N]; for (int i = 0; i < N; i++) t[i] = i * i; *y = t[k]; }', '3, y'),
    'copied_flat': ('void f(const int *x, int *y) { int m[2][2]; memcpy(&m[0][0], x, sizeof m); *y = m[1][0] * 10 + m[0][1]; }', 'x, y'),
    'set_flat': ('void f(int k, int *y) { int m[2][2] = {{1, 2}, {3, 4}}; memset(m[0], 0, sizeof m); *y = m[k][k]; }', '1, y'),
    'guarded_constant_index': ('''static int at(const int *a, int i) { return i < 0 ? 0 : a[i]; }
        void f(int v, int *y) { int t[3] = {v, 2, 3}; *y = at(t, -1) + at(t, 0); }''', '4, y'),
    'steps_in_an_initialiser': ('struct P { int a, b; }; void f(const int *q, int *y) { struct P p = {*q++, *q++}; *y = p.a + 10 * p.b; }',
                                'x, y'),
    'literal_in_a_constant': ('struct Q { int a, b; }; static const struct Q o = (struct Q){1, 2}; void f(int *y) { *y = o.b; }', 'y'),
    'names': ('struct R { int α; }; void f(int half, int *y) { struct R r = {half /= 2}; *y = r.α; }', '4, y'),
}
EXTENTS = {
    'read_in_a_condition': ('''void f(int n, int m, const int *x, int *y) { for (int i = 0; i < n; i++) {
        int k = 0, s = 0; while (k < m && x[i] < 5) { s += x[i] + 1; k++; } y[i] = s; } }''', '8, 3, x, y'),
    'guard_that_wraps': ('void f(int n, int *y) { for (int i = 1; i < n; i++) if ((int)(i * 2654435761ul) > 0) y[i] = y[i / 2] + 1; }', '8, y'),
    'loop_not_reached': ('void f(size_t n, const int *x, int *y) { if (n > 0 && x[0] > 0) for (size_t i = 0; i < n - 1; i++) y[i] = x[i + 1]; }',
                         '0, x, y'),
    'element_not_reached': ('void f(size_t k, size_t m, const int *x, int *y) { if (k < m && x[k] > 0) y[k] = 1; }', '1UL << 40, 1, x, y'),
    'difference_that_wraps': ('''void f(int n, unsigned head, unsigned tail, const int *x, int *y) {
        for (int i = 0; i < n; i++) y[i] = x[head - tail + i]; }''', '4, 0x80000001u, 0x7fffffffu, x, y'),
    'index_written_through_an_alias': ('''void f(int n, int *a, const int *b, const int *x, int *y) {
        for (int i = 0; i < n; i++) a[i] = i;
        for (int i = 0; i < n; i++) y[i] = x[b[b[i]]]; }''', '2, y + 8, y + 8, x, y'),
    'unsigned_triangle': ('''void f(size_t n, size_t m, const int *a, int *c) {
        for (size_t i = 0; i < n; i++) for (size_t j = 0; j < i + 1; j++) for (size_t k = 0; k < m; k++)
            c[i * n + j] += a[i * m + k] * a[j * m + k]; }''', '2, 3, x, y'),
}

BODY = 'typedef struct { int at[2]; struct { int v, w; } go; } Body;\n'
FIELDS = {
    'other_fields': (BODY + '''void f(int n, Body *b) { for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) b[i].go.v += b[j].at[j & 1] % 9 - b[i].at[0] % 7 + b[j].go.w; }''', '4, (void *)y'),
    'the_same_field': ('void f(int n, Body *b) { for (int i = 0; i < n; i++) b[i].go.v += b[i / 2].go.v; }', '4, (void *)y'),
    'the_same_array': ('void f(int n, Body *b) { for (int i = 0; i < n; i++) b[i].at[1] += b[i / 2].at[n & 4 ? 1 : 0]; }', '4, (void *)y'),
    'two_writes': ('void f(int n, Body *b) { for (int i = 0; i < n; i++) { b[i].go.v++; b[i / 2].go.w += 2; } }', '4, (void *)y'),
    'scattered_field': ('void f(int n, const int *x, Body *b) { for (int i = 0; i < n; i++) { b[x[i] & 3].go.v = i; b[i].at[0] = b[0].go.w; } }',
                        '8, x, (void *)y'),
    'whole_struct': ('void f(int n, Body *b) { for (int i = 0; i < n; i++) { Body c = b[i / 2]; b[i].go.v += c.go.v; } }', '4, (void *)y'),
}


class Corners(ObjectCase):
    def compare(self, cases):
        source = ''.join(text.replace('void f(', f'void {name}(') + '\n' for name, (text, _) in cases.items())
        caller = ''.join(f'{{ Data a = FIRST, b = FIRST; int *y = a.y; {name}({arguments}); y = b.y; THEIRS({name})({arguments});\n'
                         f'  bool {name}_agrees = !memcmp(&a, &b, sizeof a); CHECK({name}_agrees); }}\n'
                         for name, (_, arguments) in cases.items())
        data = '''typedef struct { int y[64]; } Data;
            const Data FIRST = {{7, 6, 5, 4, 3, 2, 1, 0, 1000000000, 1000000000, 11, 12, 13, 14, 15, 16}};
            const int x[64] = {9, 1, 4, 7, 2, 8, 5, 3, 6, 2, 2, 1};'''
        self.assertEqual(self.run_with(source, f'{data} int main(void) {{ {caller} }}'), '')

    def test_pragmas_vouch_for_no_more_than_they_say(self):
        self.compare(PRAGMAS)

    def test_local_arrays_and_initialisers(self):
        self.compare(ARRAYS)

    def test_extents(self):
        self.compare(EXTENTS)

    def test_fields(self):
        self.compare(FIELDS)

    def test_rounds_that_read_other_fields_are_independent(self):
        self.write('f.c', FIELDS['other_fields'][0])
        source = self.output('build', 'f.c', '--emit', 'kc')
        self.assertEqual(source.count('kernel '), 1)
        self.assertNotRegex(source, r'lanes\(1\)|for \(int i\b')

    def test_a_global_that_the_object_lacks_is_named(self):
        self.write('f.c', 'const float gains[2] = {1, 2};\nfloat f(int k) { return gains[k]; }')
        self.assertRegex(self.streamc('build', 'f.c', '-o', 'f.o').stderr, r"f\.c:1:\d+: warning: .*'gains'")

    def test_a_parameter_may_have_the_name_of_an_output(self):
        self.write('f.c', 'void f(int n, int *y, int *y_out) { for (int i = 0; i < n; i++) { y_out[i] = y[i]; y[i] = 0; } }')
        self.streamc('run', 'f.c', 'n=2', 'y=3,4', 'y_out=1,1', 'y.out=a.txt', 'y_out.out=b.txt')
        self.assertEqual([self.read(name).split() for name in ('a.txt', 'b.txt')], [['0', '0'], ['3', '4']])


if __name__ == '__main__':
    main()
