"""Gate lists from OpenQASM 2 and 3 files.

PennyLane's own reader rejects `include` and `barrier`, which nearly every exported file has, and
needs a plugin for version 2. So the reference parser's syntax tree is walked here.
"""

import contextlib
import io
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from filters.errors import InputError
from filters.files import read_text
from filters.gates import Circuit, make_gate
from filters.recording import gate_list
from filters.text import MAX_GATES

# Where OpenQASM's name is not PennyLane's.
_NAMES = {"id": "I", "u": "U3", "p": "PhaseShift", "phase": "PhaseShift", "cp": "CPhase"}
_NAMES |= {"cu1": "CPhase", "rxx": "IsingXX", "ryy": "IsingYY", "rzz": "IsingZZ"}
_CONTROLLED = {"cu3": "u", "cu": "u", "csx": "sx"}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e}
_OPERATORS: dict[str, Callable[..., float]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"**": math.pow, "ln": math.log, "arccos": math.acos, "arcsin": math.asin},
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "exp", "log", "sqrt")},
}
_MAX_QUBITS = 1024


def read_qasm(path: str) -> Circuit:
    """The gates of a file. Wires follow the qubits as declared; final measurements are dropped."""
    import openqasm3
    import pennylane as qml

    text, complaints = read_text(path), io.StringIO()
    try:
        # The parser prints what it found, and raises an exception that often says nothing.
        with contextlib.redirect_stderr(complaints):
            # Version 3's grammar covers the gate lists of version 2.
            program = openqasm3.parse(text, ignore_version=True)
    except Exception as error:
        cause = next(iter(getattr(error.__cause__, "args", ())), None)
        token = getattr(cause, "offendingToken", None)
        place = f"line {token.line}, near {token.text!r}" if token else complaints.getvalue()
        raise InputError(
            f"{path} is not valid OpenQASM ({place.strip() or error}). Check its syntax."
        ) from error
    reader, operations = _Reader(), list[Any]()
    for statement in program.statements:
        try:
            with qml.QueuingManager.stop_recording():
                operations += islice(reader.read(statement), MAX_GATES + 1)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise InputError(f"{path}, line {statement.span.start_line}: {error}") from error
        if len(operations) > MAX_GATES:
            break
    return gate_list(operations, path)


@dataclass
class _Reader:
    """The names in scope: qubits, numbers and gate definitions."""

    qubits: dict[str, list[int]] = field(default_factory=dict)
    numbers: dict[str, float] = field(default_factory=_CONSTANTS.copy)
    definitions: dict[str, Any] = field(default_factory=dict)
    measured: set[int] = field(default_factory=set)

    def read(self, node: Any) -> Iterator[Any]:
        """The PennyLane operations of one statement."""
        import pennylane as qml

        match kind := type(node).__name__:
            case "Include" | "QuantumBarrier":
                pass
            case "QubitDeclaration":
                start = sum(map(len, self.qubits.values()))
                size = int(self.number(node.size)) if node.size else 1
                if start + size > _MAX_QUBITS:
                    raise InputError(f"{start + size} qubits are too many. Use one for each pixel.")
                self.qubits[node.qubit.name] = list(range(start, start + size))
            case "ClassicalDeclaration" | "ConstantDeclaration":
                if type(node.init_expression).__name__ == "QuantumMeasurement":
                    self.measured.update(self.wires(node.init_expression.qubit))
                elif node.init_expression:
                    self.numbers[node.identifier.name] = self.number(node.init_expression)
            case "QuantumGateDefinition":
                self.definitions[node.name.name] = node
            case "QuantumMeasurementStatement":
                self.measured.update(self.wires(node.measure.qubit))
            case "QuantumPhase" if not node.modifiers:
                yield qml.GlobalPhase(-self.number(node.argument))
            case "QuantumGate":
                operands = [self.wires(qubit) for qubit in node.qubits]
                if self.measured.intersection(wire for wires in operands for wire in wires):
                    raise InputError("A gate follows a measurement. Measure only at the end.")
                width = max(map(len, operands))
                # A gate on whole registers acts on each of their qubits in turn.
                for wires in zip(*(o * width if len(o) == 1 else o for o in operands), strict=True):
                    yield from self.modified(node, node.modifiers, list(wires))
            case _:
                raise InputError(f"{kind} has no place in a filter. Use a plain list of gates.")

    def modified(self, node: Any, modifiers: list[Any], wires: list[int]) -> Iterator[Any]:
        """A gate under `ctrl`, `negctrl`, `inv` and whole `pow` modifiers."""
        import pennylane as qml

        if not modifiers:
            yield from self.gate(node.name.name, list(map(self.number, node.arguments)), wires)
            return
        kind, argument = modifiers[0].modifier.name, modifiers[0].argument
        count = -1 if kind == "inv" else self.number(argument) if argument else 1
        if count != int(count) or abs(count) > MAX_GATES:
            raise InputError(f"{kind}({count:g}) is not supported. Use a small whole number.")
        count = int(count)
        controls = wires[:count] if kind.endswith("ctrl") else []
        inner = self.modified(node, modifiers[1:], wires[len(controls) :])
        steps = list(islice(inner, MAX_GATES + 1))
        if controls:
            yield from (qml.ctrl(step, controls, [kind == "ctrl"] * count) for step in steps)
        else:
            for _ in range(abs(count)):
                yield from steps if count > 0 else map(qml.adjoint, reversed(steps))

    def gate(self, name: str, angles: list[float], wires: list[int]) -> Iterator[Any]:
        """A defined or standard gate."""
        import pennylane as qml

        if definition := self.definitions.get(name):
            if (len(angles), len(wires)) != (len(definition.arguments), len(definition.qubits)):
                raise InputError(f"{name} is called unlike its definition. Match its arguments.")
            scope = _Reader(
                {qubit.name: [wire] for qubit, wire in zip(definition.qubits, wires, strict=True)},
                self.numbers
                | {a.name: v for a, v in zip(definition.arguments, angles, strict=True)},
                self.definitions,
            )
            for statement in definition.body:
                yield from scope.read(statement)
        elif name in _CONTROLLED:
            yield from self.gate("p", angles[3:], wires[:1]) if name == "cu" else ()
            steps = self.gate(_CONTROLLED[name], angles[:3], wires[1:])
            yield from (qml.ctrl(step, wires[0]) for step in steps)
        else:
            yield make_gate(_NAMES.get(name.lower(), name), wires, angles).operation()

    def wires(self, node: Any) -> list[int]:
        """The wires of `q`, `q[2]` or `$2`."""
        indexed = type(node).__name__ == "IndexedIdentifier"
        name = node.name.name if indexed else node.name
        if name.startswith("$"):
            return [int(name[1:])]
        if name not in self.qubits:
            raise InputError(f"The qubit {name!r} is unknown. Declare it first.")
        register = self.qubits[name]
        if not indexed:
            return register
        match node.indices:
            case [[expression]] if abs((index := self.number(expression)) + 0.5) < len(register):
                return [register[int(index)]]
        raise InputError(f"{name} has {len(register)} qubit(s). Index it with one number in range.")

    def number(self, node: Any) -> float:
        """The value of an arithmetic expression."""
        match kind := type(node).__name__:
            case "IntegerLiteral" | "FloatLiteral":
                return float(node.value)
            case "Identifier" if node.name in self.numbers:
                return self.numbers[node.name]
            case "UnaryExpression" if node.op.name == "-":
                return -self.number(node.expression)
            case "BinaryExpression" if node.op.name in _OPERATORS:
                return _OPERATORS[node.op.name](self.number(node.lhs), self.number(node.rhs))
            case "FunctionCall" if node.name.name in _OPERATORS and len(node.arguments) == 1:
                return _OPERATORS[node.name.name](self.number(node.arguments[0]))
        what = repr(node.name) if kind == "Identifier" else f"This {kind}"
        raise InputError(f"{what} has no known value. Use numbers, pi, + - * / and **.")
