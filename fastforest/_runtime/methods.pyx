"""Methods whose plain calls need no Python frame, which would be a fifth of one row's time."""

cimport cython
from cpython.object cimport PyObject, PyObject_GenericGetAttr

import functools
import inspect
import types


cdef extern from "Python.h":
    """
    static void enable_vectorcall(PyObject *instance, void *field) {
        Py_TYPE(instance)->tp_vectorcall_offset = (char *)field - (char *)instance;
        Py_TYPE(instance)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    }
    """
    ctypedef object (*Vectorcall "vectorcallfunc")(object, PyObject**, size_t, PyObject*)
    void enable_vectorcall(object instance, Vectorcall* field)
    object PyMethod_New(object function, object instance)
    object PyObject_Vectorcall(object function, PyObject** arguments, size_t count, PyObject* names)
    Py_ssize_t PyVectorcall_NARGS(size_t count)


def native_first(str attempt, check=None):
    """Decorate a method, so that a call with only `X` first goes to the attribute `attempt`.

    That attribute is None, or a callable that gives the answer or else None. Where it is None,
    `check` may hide the method from an instance by raising an AttributeError.
    """
    return lambda function: NativeMethod(function, attempt, check)


@cython.final
@cython.auto_pickle(False)
cdef class NativeCall:
    """The function of a bound method. A `def` would build a dict of keywords for every call."""

    cdef Vectorcall vectorcall
    cdef object function
    cdef str attempt
    cdef dict __dict__
    cdef object __weakref__

    def __cinit__(self, function, str attempt):
        self.vectorcall, self.function, self.attempt = <Vectorcall>call_native, function, attempt

    def __call__(self, /, *arguments, **options):
        return self.function(*arguments, **options)

    def __getattr__(self, name):
        return getattr(self.function, name)

    def __reduce__(self):
        return self.__qualname__


cdef object call_native(NativeCall call, PyObject** arguments, size_t count, PyObject* names):
    if PyVectorcall_NARGS(count) == 2 and names == NULL:
        # A wrapper's own `__getattr__` would make the usual lookup slower.
        try_native = PyObject_GenericGetAttr(<object>arguments[0], call.attempt)
        if try_native is not None and (answer := try_native(<object>arguments[1])) is not None:
            return answer
    return PyObject_Vectorcall(call.function, arguments, count, names)


# Cython has no way to declare that a class takes such calls.
cdef NativeCall example = NativeCall(None, "")
enable_vectorcall(example, &example.vectorcall)


@cython.auto_pickle(False)
cdef class NativeMethod:
    cdef object function, call, check
    cdef str attempt

    def __init__(self, function, str attempt, check):
        self.function, self.attempt, self.check = function, attempt, check
        self.call = call = functools.update_wrapper(NativeCall(function, attempt), function)
        call.__signature__ = inspect.signature(function)
        # cloudpickle saves a bound method's function by its name, which must lead back to it.
        function.native = call
        call.__qualname__ += ".native"

    def __get__(self, instance, owner):
        # scikit-learn routes metadata only to what is a plain function of the class.
        if instance is None:
            return self.function
        if self.check is not None and PyObject_GenericGetAttr(instance, self.attempt) is None:
            self.check(instance)
        return PyMethod_New(self.call, instance)

    # Tools such as `unittest.mock` look in the class's `__dict__`, where it passes for a function.
    @property
    def __class__(self):
        return types.FunctionType

    def __getattr__(self, name):
        return getattr(self.function, name)

    def __call__(self, *arguments, **options):
        return self.function(*arguments, **options)
