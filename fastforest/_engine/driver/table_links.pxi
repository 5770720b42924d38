# Links on an exponential that is made from a table and a cubic. It is up to 3 ulp from libm's, and
# a softmax would add those errors up.

from libc.math cimport INFINITY, isnan, log, pow
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef enum:
    TABLE_BITS = 11
    TABLE_SIZE = 1 << TABLE_BITS

cdef double powers_of_two[TABLE_SIZE]
cdef double STEPS_PER_UNIT = <double>TABLE_SIZE / log(2.0)
# A sum with this has no room for a fraction.
cdef double ROUNDER = 1.5 * 2.0 ** 52
cdef double LOWEST_POWER = -708.39641853226408, HIGHEST_POWER = 709.78271289338397


cdef void fill_powers_of_two() noexcept:
    cdef int step
    for step in range(TABLE_SIZE):
        powers_of_two[step] = pow(2.0, step / <double>TABLE_SIZE)


fill_powers_of_two()


cdef inline double exp_in_range(double x) noexcept nogil:
    cdef double rounded = x * STEPS_PER_UNIT + ROUNDER, power
    cdef double t = (rounded - ROUNDER) * (1 / STEPS_PER_UNIT) - x
    cdef double cubic = (3.0000000027955394 - t) * (t * t) * 0.16666666685227835064 - t + 1
    # The low bits are the number of steps. As in the source, the very highest step is infinite.
    cdef uint64_t steps, bits
    memcpy(&steps, &rounded, 8)
    bits = ((steps >> TABLE_BITS) + 1023) << 52
    memcpy(&power, &bits, 8)
    return cubic * powers_of_two[steps & (TABLE_SIZE - 1)] * power


cdef inline double exp_by_table(double x) noexcept nogil:
    if not x < HIGHEST_POWER:
        return x if isnan(x) else INFINITY
    return 2.2250738585072014e-308 if x <= LOWEST_POWER else exp_in_range(x)


cdef void table_exp(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = exp_by_table(s[i])


cdef void mean_and_variance(
    void* scores, int64_t n_rows, int64_t width, double scale
) noexcept nogil:
    """A row's second score is the logarithm of a standard deviation."""
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(1, n_rows * width, 2):
        s[i] = exp_by_table(2 * s[i])


cdef void table_softmax(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s
    cdef double highest, lowest, total, power
    cdef int64_t row, k, n_in_fours = width - width % 4
    for row in range(n_rows):
        s = <double*>scores + row * width
        highest, lowest, total = s[0], s[0], 0.0
        for k in range(1, width):
            highest = highest if s[k] < highest else s[k]
            lowest = lowest if s[k] > lowest else s[k]
        if lowest - highest > LOWEST_POWER:
            # With no test in it, this loop is vectorised.
            for k in range(width):
                s[k] = exp_in_range(s[k] - highest)
        else:
            for k in range(width):
                power = s[k] - highest
                # Only the source's vector loop, which takes four at a time, stops short of 0.
                s[k] = 0 if power <= LOWEST_POWER and k >= n_in_fours else exp_by_table(power)
        for k in range(width):
            total += s[k]
        for k in range(width):
            s[k] /= total


cdef Link find_table_link(str name):
    if name == "table_exp":
        return table_exp
    if name == "table_softmax":
        return table_softmax
    return mean_and_variance
