# What this build can do on this CPU.

cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define FF_HAS_OPENMP 1
    #else
    #define FF_HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    """
    const bint FF_HAS_OPENMP
    int omp_get_max_threads()

HAS_OPENMP = FF_HAS_OPENMP


def openmp_threads():
    """This thread's limit, which `OMP_NUM_THREADS` and threadpoolctl set."""
    return omp_get_max_threads()


def kernels_of(str isa):
    """The kernels that `isa` offers here: none if the CPU or the build lacks it."""
    cdef const Kernels* kernels = find_kernels(isa.encode(), True)
    if kernels == NULL:
        return ()
    return ("walk", "sweep", "across") if kernels.has_across else ("walk", "sweep")
