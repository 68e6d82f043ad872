"""Gate lists from OpenQASM 2 and 3 files.

The reference parser (`openqasm3`) takes milliseconds for each gate, reads the whole file before any
limit can be checked, and gives version 2's `^` the precedence of version 3's. So the subset of the
language that describes a gate list is read here, in one pass that stops at the first limit.
"""
