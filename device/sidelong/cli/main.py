"""The `sidelong` command."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from sidelong.cli import compare, demo, enroll, evaluate, gallery, identify, inspect, link, serve, simulate, verify
from sidelong.cli.common import Data, Jobs, Models, run

app = typer.Typer(
    help="Iris recognition up to 50 degrees off the camera's axis.",
    epilog="Exit status: 0 done or match, 1 no match, 2 wrong usage or unreadable input, 3 no usable iris.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
COMMANDS = (
    demo.demo,
    serve.serve,
    link.link,
    compare.compare,
    inspect.inspect,
    enroll.enroll,
    verify.verify,
    identify.identify,
    evaluate.evaluate,
    simulate.simulate,
)
SHARED = {"data", "models", "jobs"}


def _taking_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a script pass the same shared options to every command, also to one that has no use for some."""
    own = signature(command).parameters
    hidden = Annotated[str | None, typer.Option(hidden=True)]
    spare = [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=hidden) for name in SHARED - own.keys()]

    @wraps(command, assigned=("__name__", "__doc__"))
    def tolerant(**given: Any) -> None:
        command(**{name: given[name] for name in own})

    tolerant.__signature__ = Signature([*own.values(), *spare])  # type: ignore[attr-defined]
    return tolerant


for command in COMMANDS:
    app.command()(_taking_shared_options(command))
app.add_typer(gallery.app, name="gallery")


@app.callback()
def shared(context: typer.Context, data: Data = None, models: Models = None, jobs: Jobs = None) -> None:
    # These may stand before the command's name as well as after it.
    given = {name: value for name, value in (("data", data), ("models", models), ("jobs", jobs)) if value}
    inner = dict.fromkeys(("list", "trail", "remove", "export", "import"), given)
    context.default_map = {command.__name__: given for command in COMMANDS} | {"gallery": inner}


def main() -> None:
    run(app)
