"""Follows a script's control flow.

Every command is judged, even one that seems unreachable. The flow only decides in which folder and with
which variables.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.shell import syntax
from nightlatch.effects.shell.commands import Shell
from nightlatch.effects.shell.redirects import Channels
from nightlatch.effects.shell.state import Flow, State, States, blur, union
from nightlatch.effects.shell.syntax import Node
from nightlatch.effects.text import NUMBER, Stream


def run_script(parent: Invocation, text: str, arguments: Iterable[str]) -> None:
    """Follows a new shell. The first argument is its `$0`."""
    name, *rest = arguments
    state = State(parent.cwd, parent.env, {"0": name, "BASH_SOURCE": name, "@": tuple(rest)})
    shell = _Walker(parent)
    channels = Channels(parent.stdin, [], parent.background)
    shell.finish(shell.evaluate(text, state, channels).either or (state,), channels)
    parent.output = Stream.join(channels.output)


class _Walker(Shell):
    _listed: frozenset[str] = frozenset()
    """The guard's paths that the loops around this point have come to, without naming them."""

    def run(self, node: Node, states: States, channels: Channels) -> Flow:
        self.survey.spend(len(states))
        doubtful = self.survey.doubtful
        flow = _STEPS[type(node)](self, node, states, channels)
        self.survey.doubtful = doubtful
        return flow

    def _block(self, node: syntax.Block, states: States, channels: Channels) -> Flow:
        flow = Flow(states, ())
        for item in node.items:
            states = flow.either or states
            flow = self.run(item, states, channels)
            if isinstance(item, syntax.Simple) and "errexit" in states[0].options:
                flow = Flow(flow.ok, ())
            if self._left_loop:
                self.survey.doubtful |= self._listed
        return flow

    def _chain(self, node: syntax.Chain, states: States, channels: Channels) -> Flow:
        ok, failed = self.run(node.first, states, channels)
        self.survey.doubtful |= self._listed
        with self.survey.disk.perhaps():
            for operator, command in node.rest:
                if operator == "&&":
                    states = ok or states
                    flow = self.run(command, states, channels)
                    ok, failed = flow.ok, union(failed, flow.failed)
                else:
                    flow = self._branch(command, failed or states, channels)
                    ok, failed = (union(ok, flow.ok), flow.failed) if failed else (ok, ())
        return Flow(ok, failed)

    def _branch(self, node: Node, states: States, channels: Channels) -> Flow:
        """Follows a command that may not run, so that what it prints cannot be relied on."""
        inner = replace(channels, output=[])
        self.survey.doubtful |= self._listed
        with self.survey.disk.perhaps():
            flow = self.run(node, states, inner)
        if inner.output:
            channels.output.append(Stream(Stream.join(inner.output).taint or UNKNOWN))
        return flow

    def _pipeline(self, node: syntax.Pipeline, states: States, channels: Channels) -> Flow:
        stdin = channels.stdin
        for stage in node.stages:
            piped = Channels(stdin, [], channels.background)
            self.run(stage, states, piped)
            stdin = Stream.join(piped.output)
        channels.output += piped.output
        return Flow(states, states)

    def _not(self, node: syntax.Not, states: States, channels: Channels) -> Flow:
        flow = self.run(node.body, states, channels)
        return Flow(flow.failed, flow.ok)

    def _subshell(self, node: syntax.Subshell, states: States, channels: Channels) -> Flow:
        self.run(node.body, states, replace(channels, background=True) if node.background else channels)
        return Flow(states, states)

    def _if(self, node: syntax.If, states: States, channels: Channels) -> Flow:
        after: States = ()
        for condition, body in node.branches:
            flow = self.run(condition, states, channels)
            after = union(after, self._branch(body, flow.ok or states, channels).either)
            states = flow.failed or states
        after = union(after, self._branch(node.otherwise, states, channels).either)
        return Flow(after, after)

    def _case(self, node: syntax.Case, states: States, channels: Channels) -> Flow:
        after = states = self._test(syntax.Test(node.words), states, channels).ok
        for body in node.bodies:
            after = union(after, self._branch(body, states, channels).either)
        return Flow(after, after)

    def _test(self, node: syntax.Test, states: States, channels: Channels) -> Flow:
        after: States = ()
        for state in states:
            expander = self._expander(state, channels)
            for word in node.words:
                expander.text(word)
            self._drain(expander, channels)
            after = union(after, (expander.state,))
        return Flow(after, after)

    def _round(self, body: Node, states: States, channels: Channels) -> States:
        outer, self._left_loop = self._left_loop, ()
        after = union(self.run(body, states, channels).either, self._left_loop)
        self._left_loop = outer
        return after or states

    @contextmanager
    def _visiting(self, item: str, state: State) -> Iterator[None]:
        outer = self._listed
        if item:
            self._listed |= self._parent.guarded(os.path.join(state.cwd, item))
        yield
        self._listed = outer

    def _for(self, node: syntax.For, states: States, channels: Channels) -> Flow:
        after: States = ()
        for state in states:
            expander = self._expander(state, channels)
            items = expander.arguments(node.items) or [NUMBER]
            self._drain(expander, channels)
            current: States = (expander.state,)
            named = {word for word in node.items if isinstance(word, str)}
            for item in items:
                with self._visiting("" if item in named else item, state):
                    current = self._round(
                        node.body, tuple(s.assign({node.name: item}) for s in current), channels
                    )
            after = union(after, current)
        return Flow(after, after)

    def _while(self, node: syntax.While, states: States, channels: Channels) -> Flow:
        def once(before: States, stdin: Stream | None) -> States:
            tested = self.run(node.condition, before, replace(channels, stdin=stdin))
            return self._round(node.body, tested.ok or before, channels)

        if channels.stdin and _reads_lines(node.condition):
            for line in channels.stdin.lines() or [NUMBER]:
                with self._visiting(line, states[0]):
                    states = once(states, Stream(line))
            return Flow(states, states)
        after = once(states, channels.stdin)
        if after != states:  # a second round, knowing nothing of what changes, stands for all the rest
            states = (blur(states + after),)
            after = union(states, once(states, channels.stdin))
        return Flow(after, after)


def _reads_lines(condition: Node) -> bool:
    if isinstance(condition, syntax.Block) and len(condition.items) == 1:
        return _reads_lines(condition.items[0])
    if isinstance(condition, syntax.Chain):
        return _reads_lines(condition.first)
    return isinstance(condition, syntax.Simple) and condition.words[:1] == ["read"]


_STEPS: dict[type, Callable[[_Walker, Any, States, Channels], Flow]] = {
    syntax.Simple: _Walker._each,
    syntax.Redirected: _Walker._each,
    syntax.Block: _Walker._block,
    syntax.Chain: _Walker._chain,
    syntax.Pipeline: _Walker._pipeline,
    syntax.Not: _Walker._not,
    syntax.Subshell: _Walker._subshell,
    syntax.If: _Walker._if,
    syntax.Case: _Walker._case,
    syntax.Test: _Walker._test,
    syntax.For: _Walker._for,
    syntax.While: _Walker._while,
    syntax.Function: _Walker._define,
}
