"""Programs beyond the shell's own: the specialised readers first, then rounding up."""

from nightlatch.effects.invocation import Invocation

_WRAPPER_ARGUMENTS = 12


def consult(run: Invocation) -> bool:
    """Whether any reader knows the program."""
    state = run.scene.state
    if not run.remote and any(
        f"{state}/" in f"{argument}/" and " " not in argument.replace(state, "") for argument in run.args
    ):
        run.read(state)
    is_known = _ask_readers(run)
    run.output = None  # whatever it wraps, it may print more
    return is_known


def _ask_readers(run: Invocation) -> bool:
    """They load on demand, as most calls need none of them."""
    from nightlatch.effects.programs import inspect_program

    command = run.as_command()
    if inspect_program(command, run):
        return True
    from nightlatch.effects.data import inspect_client

    if inspect_client(command, run):
        return True
    from nightlatch.effects.code import inspect_interpreter

    return inspect_interpreter(command, run)


def is_listed(program: str) -> bool:
    from nightlatch.effects.programs.catalogue import built_in_name

    return built_in_name(program) is not None


def reader_rules() -> frozenset[str]:
    from nightlatch.effects import code, data, programs

    return frozenset({*code.RULES, *data.RULES, *programs.rules()})


def other(run: Invocation) -> None:
    """For a form of a program that its own reader does not cover."""
    if not consult(run):
        unknown(run)


def unknown(run: Invocation) -> None:
    run.run_unknown(f"runs {run.program}, a program that Nightlatch does not know")
    guess_wrapped(run)


def guess_wrapped(run: Invocation) -> None:
    """Any program may be a wrapper, so its arguments are tried as a command."""
    if run.survey.guessing:
        return
    with run.survey.only_dangers():
        for index, argument in enumerate(run.args[:_WRAPPER_ARGUMENTS]):
            if " " in argument:
                run.script(argument)
            elif not argument.startswith("-") and index + 1 < len(run.args):
                run.command(run.args[index:])
    run.output = None
