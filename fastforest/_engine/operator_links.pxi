# The links of ONNX's tree operators.

cdef Link find_operator_link(str name, str dtype) except? NULL:
    """Null for a name that is not known."""
    return NULL


cdef int64_t linked_width(str name, int64_t width) except -1:
    """How many values the link makes of a row of `width` scores: `width` or more."""
    return width
