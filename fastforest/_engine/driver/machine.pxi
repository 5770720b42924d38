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
    """Return this thread's limit, which `OMP_NUM_THREADS` and threadpoolctl set."""
    return omp_get_max_threads()


cdef const Isa* find_isa(str name) except NULL:
    cdef const IsaEntry* entry = list_isas()
    while entry.name != NULL:
        if entry.name.decode() == name and entry.isa != NULL:
            return entry.isa
        entry += 1
    raise ValueError(f"this CPU or build lacks the instruction set {name!r}")


cdef dict kernel_places(const Isa* isa):
    cdef int place = 0
    places = {}
    while isa.kernels[place] != NULL:
        if isa.kernels[place].run != NULL:
            places[isa.kernels[place].name.decode()] = place
        place += 1
    return places


cdef dict read_isas():
    cdef const IsaEntry* entry = list_isas()
    isas = {}
    while entry.name != NULL:
        isas[entry.name.decode()] = None if entry.isa == NULL else SimpleNamespace(
            kernels=frozenset(kernel_places(entry.isa)),
            lane_step_time=entry.isa.lane_step_time,
            shuffle_time=entry.isa.shuffle_time,
            lookup_time=entry.isa.lookup_time,
            lookup_floats=entry.isa.lookup_floats,
            lookup_doubles=entry.isa.lookup_doubles,
        )
        entry += 1
    return isas


cdef dict read_constants():
    cdef const Constant* constant = list_constants()
    constants = {}
    while constant.name != NULL:
        constants[constant.name.decode()] = constant.value
        constant += 1
    return constants


ISAS = read_isas()
CONSTANTS = read_constants()
