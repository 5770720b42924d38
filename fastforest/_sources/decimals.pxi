# Reads decimal numbers exactly and in any locale. Included by the parsers of model texts.

cdef extern from *:
    """
    #include <charconv>

    #ifdef __cpp_lib_to_chars
    #define HAS_FROM_CHARS true
    static const char* from_chars(const char* first, const char* last, double* value) {
      const auto result = std::from_chars(first, last, *value);
      return result.ec == std::errc() ? result.ptr : nullptr;
    }
    #else
    #define HAS_FROM_CHARS false
    static const char* from_chars(const char*, const char*, double*) { return nullptr; }
    #endif
    """
    const bint HAS_FROM_CHARS
    const char* from_chars(const char* first, const char* last, double* value) noexcept nogil

cdef extern from "Python.h":
    double PyOS_string_to_double(const char* text, char** end, void* overflow_error) except? -1


cdef inline const char* read_double(const char* at, const char* end, double* out) noexcept nogil:
    """Return where the number ends, or NULL if there is none. The text must end in a NUL."""
    cdef const char* after = from_chars(at, end, out)
    return after if after else read_rare_double(at, out)


cdef const char* read_rare_double(const char* at, double* out) noexcept with gil:
    """Like the libraries, round what is out of range to infinity or zero."""
    cdef char* end
    try:
        out[0] = PyOS_string_to_double(at, &end, NULL)
    except ValueError:
        return NULL
    return end
