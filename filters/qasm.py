"""Gate lists from OpenQASM files."""

from filters.files import read_text
from filters.gates import Circuit
from filters.recording import gate_list


def read_qasm(path: str) -> Circuit:
    """The gates of an OpenQASM file."""
    import pennylane as qml

    return gate_list(qml.tape.make_qscript(qml.from_qasm3(read_text(path)))().operations, path)
