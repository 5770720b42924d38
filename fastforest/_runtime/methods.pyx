"""Methods whose plain calls need no Python frame, which would be a fifth of one row's time."""

cimport cython
from cpython.object cimport PyObject_GenericGetAttr

import functools
import inspect
import types


cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)


cdef object ABSENT = object()


def native_first(str attempt, check=None):
    """Decorate a method, so that a call with only `X` first goes to the attribute `attempt`.

    That attribute is None, or a callable that gives the answer or else None. Where it is None,
    `check` may hide the method from an instance by raising an AttributeError.
    """
    return lambda function: NativeMethod(function, attempt, check)


@cython.auto_pickle(False)
cdef class NativeMethod:
    cdef object function, call, check
    cdef str attempt

    def __init__(self, function, str attempt, check):
        def call(instance, X=ABSENT, /, *arguments, **options):
            if X is ABSENT:
                return function(instance, **options)
            if not (len(arguments) or len(options)):
                # A wrapper's own `__getattr__` would make the usual lookup slower.
                try_native = PyObject_GenericGetAttr(instance, attempt)
                if try_native is not None and (answer := try_native(X)) is not None:
                    return answer
            return function(instance, X, *arguments, **options)

        self.function, self.attempt, self.check = function, attempt, check
        self.call = functools.update_wrapper(call, function)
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
