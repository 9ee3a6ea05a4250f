"""The `sidelong` command."""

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
for command in COMMANDS:
    app.command()(command)
app.add_typer(gallery.app, name="gallery")


@app.callback()
def shared(context: typer.Context, data: Data = None, models: Models = None, jobs: Jobs = None) -> None:
    # These may stand before the command's name as well as after it.
    given = {name: value for name, value in (("data", data), ("models", models), ("jobs", jobs)) if value}
    inner = dict.fromkeys(("list", "trail", "remove", "export", "import"), given)
    context.default_map = {command.__name__: given for command in COMMANDS} | {"gallery": inner}


def main() -> None:
    run(app)
