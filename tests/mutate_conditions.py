"""Mutate the conditions in the rewrites: `python -m tests.mutate_conditions [FILE ...]`.

Each atomic condition in turn is negated, forced true and forced false. The mutants that no test catches are
listed. A first run notes the values that each test gives each condition, so a mutant is tried only on the
tests that it can change. It runs in a forked process, until the first failure.
"""

import ast
import gc
import os
import resource
import sys
import time
from collections import Counter, defaultdict
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import hypothesis
import numpy as np
import pytest

PACKAGES = ("paddle2onnx_py.passes", "paddle2onnx_py.rewriter", "paddle2onnx_py.canonicalize")
TESTS = (
    "tests/passes",
    "tests/rewriter",
    "tests/canonicalize",
    "tests/ops/control_flow/test_graphs.py",
    "tests/ops/control_flow/test_random_programs.py",
    "tests/ops/control_flow/test_unification.py",
)
CHANGED_VALUES = {"negated": {False, True}, "forced true": {False}, "forced false": {True}}
MAX_MEMORY = 4 << 30


class Condition(NamedTuple):
    path: str
    line: int
    text: str
    is_tested: bool  # otherwise it is a condition only if it gives a bool, as `x == y` of arrays does not


class Instrumenter(ast.NodeTransformer):
    """Wraps each atomic condition `c` as `__probe__(number, c)`."""

    def __init__(self, path, conditions):
        self._path, self._conditions, self._returns_bool = path, conditions, False

    def _probed(self, node, is_tested=True):
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            links = zip([node.left, *node.comparators], node.ops, node.comparators, strict=False)
            parts = [ast.copy_location(ast.Compare(a, [op], [b]), node) for a, op, b in links]
            node = ast.copy_location(ast.BoolOp(ast.And(), parts), node)
        if isinstance(node, ast.BoolOp):
            node.values = [*map(self._probed, node.values[:-1]), self._probed(node.values[-1], is_tested)]
            return node
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            node.operand = self._probed(node.operand)
            return node
        if isinstance(node, ast.Constant | ast.List | ast.Tuple):  # a literal, as in `shape or ()`
            return node
        number = ast.Constant(len(self._conditions))
        self._conditions.append(Condition(self._path, node.lineno, ast.unparse(node), is_tested))
        inner = self.generic_visit(node) if isinstance(node, ast.Compare) else self.visit(node)
        return ast.copy_location(ast.Call(ast.Name("__probe__", ast.Load()), [number, inner], []), node)

    def _visit_testing(self, node, field):
        """Probe what one field of the node holds, and visit the others."""
        tests = getattr(node, field)
        setattr(node, field, None)
        self.generic_visit(node)
        setattr(
            node, field, list(map(self._probed, tests)) if isinstance(tests, list) else self._probed(tests)
        )
        return node

    def visit(self, node):
        match node:
            case ast.Assert():
                return node
            case ast.If() | ast.IfExp() | ast.While():
                return self._visit_testing(node, "test")
            case ast.comprehension():
                return self._visit_testing(node, "ifs")
            case ast.Return() if self._returns_bool:
                return self._visit_testing(node, "value")
            case ast.Call(ast.Name("all" | "any"), [ast.GeneratorExp() as generator]):
                self._visit_testing(generator, "elt")
                return node
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return self._probed(node, is_tested=False)
            case ast.FunctionDef(returns=returns):
                outer, self._returns_bool = self._returns_bool, getattr(returns, "id", "") == "bool"
                self.generic_visit(node)
                self._returns_bool = outer
                return node
        return self.generic_visit(node)


class Mutator:
    """Both the import hook and the pytest plugin."""

    def __init__(self, files):
        self._files = [Path(file).resolve() for file in files]
        self._conditions = []
        self._seen = defaultdict(set)  # by condition and value: the tests
        self._seconds = {}  # by test
        self._test = self._mutant = None

    def find_spec(self, name, path, target=None):
        if not name.startswith(PACKAGES):
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = SourceFileLoader(name, spec.origin)
        spec.loader.exec_module = self._execute
        return spec

    def _execute(self, module):
        path = Path(module.__file__).resolve()
        tree = ast.parse(path.read_text())
        if not self._files or path in self._files:
            tree = Instrumenter(os.path.relpath(path), self._conditions).visit(tree)
        module.__probe__ = self._probe
        exec(compile(ast.fix_missing_locations(tree), path, "exec"), vars(module))

    def _probe(self, number, value):
        if self._mutant and self._mutant[0] != number:
            return value
        is_condition = self._conditions[number].is_tested or isinstance(value, bool | np.bool_)
        truth = bool(value) if is_condition else None
        if self._mutant:
            return not truth if truth in self._mutant[1] else value
        self._seen[number, truth].add(self._test)
        return value

    def pytest_collection(self):
        hypothesis.settings.register_profile(
            "unshrunk", hypothesis.settings(), phases=["explicit", "generate"]
        )
        hypothesis.settings.load_profile("unshrunk")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call):
        if self._mutant and call.excinfo:
            os._exit(1)

    def pytest_runtestloop(self, session):
        for self._test in session.items:
            start = time.process_time()
            self._test.ihook.pytest_runtest_protocol(item=self._test, nextitem=None)
            self._seconds[self._test] = time.process_time() - start
        if not session.testsfailed:
            gc.freeze()
            self._try_mutants()
        return True

    def _try_mutants(self):
        caught, total = Counter(), 0
        print()
        for number, (path, line, text, _) in enumerate(self._conditions):
            if self._seen[number, None] and not (self._seen[number, True] or self._seen[number, False]):
                continue
            total += 1
            for kind, values in CHANGED_VALUES.items():
                if self._is_caught(number, values):
                    caught[kind] += 1
                else:
                    print(f"{path}:{line}: missed when {kind}: {text}", flush=True)
        for kind in CHANGED_VALUES:
            print(f"{kind}: {caught[kind]} of {total} caught")

    def _is_caught(self, number, values):
        tests = set().union(*(self._seen[number, value] for value in values))
        if not tests:
            return False
        if child := os.fork():
            return os.waitpid(child, 0)[1] != 0
        self._mutant = number, values
        seconds = 3 + int(3 * sum(map(self._seconds.get, tests)))  # a mutant that never ends is caught
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for test in sorted(tests, key=self._seconds.get):
            test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
        os._exit(0)


if __name__ == "__main__":
    mutator = Mutator(sys.argv[1:])
    sys.meta_path.insert(0, mutator)
    options = ["-qs", "--assert=plain", "-p", "no:cacheprovider", "-o", "tmp_path_retention_policy=failed"]
    sys.exit(pytest.main([*options, *TESTS], [mutator]))
