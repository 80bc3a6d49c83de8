"""Compiles stream kernels, and calls, simulates and explains them on NumPy arrays.

    dsp = streamc.load("fir.kc")
    y = dsp.fir(x)

The manual's page is docs/python.md.
"""
from ._errors import CompileError, Error, Message, RunError, SourceWarning, SpaceError
from ._function import Function, Simulation
from ._module import Module, compile, load
from ._native import VERSION as __version__
from ._native import Blocks
from ._report import Report
from ._sweep import Sweep, sweep_suite
from ._types import Parameter

__all__ = ['Blocks', 'CompileError', 'Error', 'Function', 'Message', 'Module', 'Parameter', 'Report', 'RunError',
           'Simulation', 'SourceWarning', 'SpaceError', 'Sweep', '__version__', 'compile', 'load', 'sweep_suite']

# Tracebacks and pickles then name a class as its users do.
for _class in (CompileError, Error, Function, Message, Module, Parameter, Report, RunError, Simulation, SourceWarning,
               SpaceError, Sweep):
    _class.__module__ = __name__
