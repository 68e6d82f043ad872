"""Gives commands the flags that `Options` declares."""

import inspect
from collections import Counter
from collections.abc import Callable, Container
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from filters.errors import InputError
from sweep.options import Flag, Options, flag_name, flags

Command = Callable[..., None]


class EachFlagOnce(TyperCommand):
    """A command that refuses a repeated flag, where Typer would keep the last value in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(given).items():
            if count > 1 and not parameter.multiple:
                raise InputError(
                    f"{parameter.opts[0]} is given {count} times, but takes one value. Keep one."
                )
        return super().parse_args(ctx, args)


def with_options(only: Container[str] | None = None) -> Callable[[Command], Command]:
    """Turn a command's `**given` into flags. They stay text, and None if absent, for `Options`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = [_parameter(n, flag) for n, flag in flags().items() if only is None or n in only]
        command.__signature__ = signature.replace(parameters=own + added)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + added}
        return command

    return decorate


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    default = Options.model_fields[name].default
    default = default[0] if isinstance(default, list) and default else default
    kind: Any = list[str] if flag.repeat else str
    spelling, text = flag_name(name), flag.help
    if isinstance(default, bool):
        kind = bool
        spelling += f"/--no-{spelling[2:]}"
    elif default:
        text += f" Default: {default}"
    option = typer.Option(
        spelling,
        metavar=flag.metavar or None,
        # Brackets would be read as Rich markup.
        help=text.replace("[", r"\["),
        rich_help_panel=flag.group,
        show_default=False,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
