"""The Python end of the runner: warm interpreters, and the processes that they fork.

Everything here is in the memory of every task, and each page that a fork touches is copied. So these
modules import little, and leave whatever is rare to be imported where it is needed.
"""
