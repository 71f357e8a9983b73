"""One command at a time: its assignments and redirections, and the function, builtin or program it names."""

from abc import ABC, abstractmethod
from dataclasses import replace

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.shell import syntax
from nightlatch.effects.shell.builtins import BUILTINS, DECLARATIONS
from nightlatch.effects.shell.expansion import Expander
from nightlatch.effects.shell.parser import parse
from nightlatch.effects.shell.redirects import Channels, Plumbing
from nightlatch.effects.shell.state import Flow, State, States, Value, union
from nightlatch.effects.shell.syntax import Node
from nightlatch.effects.text import OPAQUE, Stream


class Shell(ABC):
    def __init__(self, parent: Invocation) -> None:
        self.survey = parent.survey
        self.traps: list[str] = []
        self.returned: States = ()
        """The states at each `return` of the function being followed."""
        self.locals: set[str] = set()
        self._parent = parent
        self._calling: list[syntax.Function] = []
        self._uncalled: dict[syntax.Function, State] = {}
        self._left_loop: States = ()

    def evaluate(self, text: str, state: State, channels: Channels) -> Flow:
        self.survey.spend(len(text) // 16)
        block, problem = parse(text, self.survey.depth)
        if problem:
            self._parent.note("shell.unparsed", f"holds shell text that cannot be read: {problem}")
        return self.run(block, (state,), channels)

    def finish(self, states: States, channels: Channels) -> None:
        while self.traps:
            trap = self.traps.pop()
            for state in states:
                self.evaluate(trap, state, channels)
        # The agent's own shell may live on, so a later call could use a function that this one defines.
        while self._uncalled and not self.survey.depth:
            function, state = self._uncalled.popitem()
            self._call(function, [UNKNOWN], replace(state, functions=states[0].functions), channels)

    def leave_loop(self, state: State) -> None:
        self._left_loop = union(self._left_loop, (state,))

    @abstractmethod
    def run(self, node: Node, states: States, channels: Channels) -> Flow:
        """Follows any command, however compound."""

    def _expander(self, state: State, channels: Channels) -> Expander:
        def capture(body: Node, inner: State) -> Stream:
            captured = Channels(channels.stdin, [], channels.background)
            self.run(body, (inner,), captured)
            return Stream.join(captured.output)

        return Expander(self.survey, state, self._parent.remote, capture)

    def _invocation(self, argv: list[str], state: State, channels: Channels) -> Invocation:
        env, remote = state.environment(), self._parent.remote
        return Invocation(self.survey, argv, state.cwd, env, channels.stdin, remote, channels.background)

    def _drain(self, expander: Expander, channels: Channels, fed: Stream = OPAQUE) -> None:
        for body in expander.consumers:
            self.run(body, (expander.state,), replace(channels, stdin=fed))

    def _define(self, node: syntax.Function, states: States, channels: Channels) -> Flow:
        self.survey.spend(len(states[0].functions) // 32)
        self._uncalled[node] = states[0]
        return Flow(tuple(replace(s, functions={**s.functions, node.name: node}) for s in states), ())

    def _call(
        self, function: syntax.Function, arguments: list[str], state: State, channels: Channels
    ) -> Flow:
        self._uncalled.pop(function, None)
        if function in self._calling:
            self._parent.note("shell.too-complex", f"calls the function {function.name} from itself")
            return Flow((state,), (state,))
        outer = self.returned, self.locals
        self.returned, self.locals = (), {"@"}
        self._calling.append(function)
        with self.survey:
            flow = self.run(function.body, (state.assign({"@": tuple(arguments)}),), channels)
        self._calling.pop()
        restored = {name: state.variables.get(name, state.text(name)) for name in self.locals}
        after = tuple(inner.assign(restored) for inner in union(flow.either, self.returned))
        self.returned, self.locals = outer
        return Flow(after, after)

    def _each(self, node: syntax.Simple | syntax.Redirected, states: States, channels: Channels) -> Flow:
        ok: States = ()
        failed: States = ()
        effects, first = self.survey.effects, len(self.survey.effects)
        for state in states:
            start = len(effects)
            flow = self._command(node, state, channels)
            if start > first:  # the command runs in only one of these states
                known = set(effects[first:start])
                effects[start:] = [effect for effect in effects[start:] if effect not in known]
            ok, failed = union(flow.ok, ok), union(flow.failed, failed)
        return Flow(ok, failed)

    def _command(self, node: syntax.Simple | syntax.Redirected, state: State, channels: Channels) -> Flow:
        assignments = len(node.assignments) if isinstance(node, syntax.Simple) else 0
        # Each assignment copies the variables, and each program gets a copy of the exported ones.
        self.survey.spend((1 + assignments) * (len(state.variables) + assignments) // 64)
        self.survey.spend(len(state.exported) // 16)
        expander = self._expander(state, channels)
        argv = self._arguments(node, expander) if isinstance(node, syntax.Simple) else []
        plumbing = None
        if node.redirects or expander.consumers:
            plumbing = Plumbing(self._invocation(argv, state, channels), node.redirects, expander, channels)
        inner = plumbing.channels if plumbing else channels
        if isinstance(node, syntax.Simple):
            flow = self._simple(node, argv, expander, inner)
        else:
            flow = self.run(node.body, (expander.state,), inner)
        self._drain(expander, channels, plumbing.close() if plumbing else OPAQUE)
        return flow

    def _arguments(self, node: syntax.Simple, expander: Expander) -> list[str]:
        if not (node.words and isinstance(node.words[0], str) and node.words[0] in DECLARATIONS):
            return expander.arguments(node.words)
        argv = []
        for word in node.words:  # `export A=$b` is not split, though `export $(cat .env)` is
            first = word if isinstance(word, str) else word[0]
            if not (isinstance(first, syntax.Text) and "=" in first.value):
                argv += expander.arguments([word])
            elif isinstance(value := expander.value(word), str):
                argv.append(value)
            else:
                name = first.value.partition("=")[0]
                expander.state = expander.state.assign({name: value})
                argv.append(name)
        return argv

    def _simple(self, node: syntax.Simple, argv: list[str], expander: Expander, channels: Channels) -> Flow:
        before = expander.state
        for assignment in node.assignments:
            expander.state = expander.state.assign({assignment.name: _assigned(assignment, expander)})
        state = expander.state
        if not argv:
            return Flow((state,), (state,))
        names = [assignment.name for assignment in node.assignments]
        if names:
            state = replace(state, exported=state.exported.union(names))
        function = state.functions.get(argv[0])
        flow = (
            self._call(function, argv[1:], state, channels) if function else self.start(argv, state, channels)
        )
        if not names:
            return flow

        def forget(after: State) -> State:  # assignments before a command last only for that command
            kept = {name: value for name, value in after.variables.items() if name not in names}
            kept |= {name: before.variables[name] for name in names if name in before.variables}
            return replace(after, variables=kept, exported=after.exported - (set(names) - before.exported))

        return Flow(tuple(map(forget, flow.ok)), tuple(map(forget, flow.failed)))

    def start(self, argv: list[str], state: State, channels: Channels) -> Flow:
        """Runs a builtin or a program, passing over any function of that name."""
        invocation = self._invocation(argv, state, channels)
        unchanged = (state,)
        if builtin := BUILTINS.get(argv[0]):
            with self.survey:
                return builtin(self, invocation, state, channels) or Flow(unchanged, unchanged)
        channels.output.append(invocation.start())
        return Flow(unchanged, unchanged)


def _assigned(assignment: syntax.Assignment, expander: Expander) -> Value:
    value = expander.value(assignment.value)
    if assignment.subscript:
        expander.text(assignment.subscript)
        return UNKNOWN
    if not assignment.appends:
        return value
    if isinstance(value, str):
        return expander.text((syntax.Parameter(assignment.name, True), syntax.Text(value, True)))
    return expander.state.array(assignment.name) + value
